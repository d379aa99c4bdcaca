import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { ROOT, ready } from '../support/child.js';
import { launchForTest } from '../support/project.js';
import { adminApi, portalBody, post } from '../support/sender.js';
import { sh } from './shell.js';

/** The commit of each release, whose stored data every later build must open. */
export const RELEASES = { '0.1.0': '045fde2', '0.2.0': 'ff5df97' };

export const HAS_HISTORY = Object.values(RELEASES).every(
  (commit) => spawnSync('git', ['cat-file', '-e', commit], { cwd: ROOT }).status === 0,
);
if (!HAS_HISTORY) console.log("Skipping the upgrade tests, because this checkout's history lacks the releases.");

async function build(commit) {
  const folder = `${ROOT}.cache/${commit}`;
  if (existsSync(folder)) return folder;
  const draft = `${folder}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  await sh(`git archive ${commit} | tar -x -C '${draft}' --exclude=test --exclude=biome.json`, ROOT);
  await sh('npm ci --ignore-scripts --no-audit && npm run build', draft);
  renameSync(draft, folder);
  return folder;
}

/** Like `project.serve()`, with a released build and its own dependencies. */
export async function serveReleased(version, { cwd, env }, more = {}) {
  const main = `${await build(RELEASES[version])}/dist/cli/main.js`;
  const service = await ready(launchForTest(process.execPath, [main, 'serve'], { cwd, env: { ...env, ...more } }));
  return Object.assign(service, {
    api: adminApi(service.adminUrl),
    send: (fields) => post(service.url, 'portal', portalBody(fields)),
  });
}
