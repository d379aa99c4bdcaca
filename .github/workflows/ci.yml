name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        node: [22, 24]
    # .ci/run installs Debian packages, so it needs Debian and root.
    container:
      image: node:${{ matrix.node }}-bookworm
      # debootstrap and buildah mount file systems.
      options: --privileged
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade tests build earlier releases from the history.
          fetch-depth: 0
      # The checkout belongs to the runner's user, and git refuses to read another user's repository.
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: .ci/run
