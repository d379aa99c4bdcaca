// Builds and runs images with buildah, which needs root but no container engine. No image comes from a registry.
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll } from 'vitest';
import { findProgram } from '../support/programs.js';
import { launchForTest } from '../support/project.js';
import { writeFiles } from '../support/storage.js';
import { machineEnv } from './shell.js';

const STAND_IN = 'localhost/stand-in';
const CA_FILE = '/usr/local/etc/registry-ca.crt';

async function run(program, ...args) {
  try {
    return (await promisify(execFile)(program, args, { env: machineEnv, maxBuffer: 2 ** 26 })).stdout.trim();
  } catch (error) {
    // The error's message has only the standard error, but debootstrap and a build's steps write to standard output.
    throw new Error(`${error.message}\n${error.stdout}`);
  }
}

/** The settings with which this machine's npm reaches its registry, as files for the image. */
async function npmSettings() {
  const [registry, cafile] = await Promise.all(['registry', 'cafile'].map((name) => run('npm', 'config', 'get', name)));
  const ca = cafile === 'null' ? process.env.NODE_EXTRA_CA_CERTS : cafile;
  const lines = [`registry=${registry}`, 'audit=false', 'update-notifier=false', ...(ca ? [`cafile=${CA_FILE}`] : [])];
  return { 'usr/local/etc/npmrc': lines.join('\n'), ...(ca && { [CA_FILE]: readFileSync(ca) }) };
}

/** A minimal Debian with this machine's Node and npm, laid out as in the official images, and with their user `node`. */
async function makeStandIn(folder) {
  // This machine's Node runs on the C library of this machine's release.
  const [, release] = /^VERSION_CODENAME=(.*)/m.exec(readFileSync('/etc/os-release', 'utf8'));
  await run(findProgram('debootstrap'), '--variant=minbase', release, folder);
  await run('chroot', folder, '/usr/sbin/useradd', '--create-home', '--uid=1000', 'node');
  cpSync(process.execPath, join(folder, 'usr/local/bin/node'));
  const npm = join(realpathSync(findProgram('npm')), '../..');
  cpSync(npm, join(folder, 'usr/local/lib/node_modules/npm'), { recursive: true, dereference: true });
  for (const name of ['npm', 'npx'])
    symlinkSync(`../lib/node_modules/npm/bin/${name}-cli.js`, join(folder, 'usr/local/bin', name));
  writeFiles(folder, await npmSettings());
}

const childOf = (pid) =>
  readdirSync(`/proc/${pid}/task`)
    .map((thread) => Number.parseInt(readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8'), 10))
    .find(Boolean);

/** The process that buildah started for the container's command. buildah passes no signal on to it. */
export function firstProcessOf({ child }) {
  let { pid } = child;
  while (readFileSync(`/proc/${pid}/cmdline`, 'utf8').startsWith('buildah')) pid = childOf(pid);
  return pid;
}

/** Keeps a store of images for the tests of a suite. Returns the function that builds the Dockerfile in a folder. */
export function useBuildah() {
  let folder;
  // vfs works on every file system, also inside a container.
  const store = () => [`--root=${folder}/root`, `--runroot=${folder}/run`, '--storage-driver=vfs'];
  const buildah = (...args) => run('buildah', ...store(), ...args);

  beforeAll(async () => {
    if (process.getuid() !== 0 || !findProgram('buildah') || !findProgram('debootstrap'))
      throw new Error('These tests need root on Debian, and: apt-get install buildah debootstrap');
    folder = mkdtempSync(join(tmpdir(), 'inbox-images-'));
    await makeStandIn(`${folder}/debian`);
    const container = await buildah('from', 'scratch');
    await buildah('add', container, `${folder}/debian`, '/');
    await buildah('config', '--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin', container);
    await buildah('commit', '--rm', container, STAND_IN);
  });
  afterAll(() => folder && rmSync(folder, { recursive: true, force: true }));

  return async function build(context) {
    const dockerfile = readFileSync(join(context, 'Dockerfile'), 'utf8');
    const bases = dockerfile.match(/(?<=^FROM )node:\S+/gm).map((name) => `docker.io/library/${name}`);
    await buildah('tag', STAND_IN, ...bases);
    // Only Docker's format keeps a HEALTHCHECK.
    await buildah('build', '--isolation=chroot', '--pull-never', '--format=docker', '--tag=built', context);
    const { config } = JSON.parse(await buildah('inspect', '--type=image', 'built')).Docker;
    const container = await buildah('from', '--pull-never', 'built');
    return {
      config,
      /** The image's file system. */
      root: await buildah('mount', container),
      /** Starts a command with the image's user, folder and variables. The container shares this machine's network. */
      launch(command, variables) {
        const env = Object.entries(variables).map(([name, value]) => `--env=${name}=${value}`);
        return launchForTest('buildah', [...store(), 'run', '--isolation=chroot', ...env, container, '--', ...command]);
      },
    };
  };
}
