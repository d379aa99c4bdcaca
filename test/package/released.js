import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, renameSync, rmSync } from 'node:fs';
import { ROOT, ready } from '../support/child.js';
import { launchForTest } from '../support/project.js';
import { adminApi, portalBody, post } from '../support/sender.js';
import { sh } from './shell.js';

/** The commit of the first release, whose stored data every later build must open. */
const RELEASED = '045fde2';
const FOLDER = `${ROOT}.cache/${RELEASED}`;

export const HAS_HISTORY = spawnSync('git', ['cat-file', '-e', RELEASED], { cwd: ROOT }).status === 0;
if (!HAS_HISTORY) console.log(`Skipping the upgrade tests, because this checkout's history lacks ${RELEASED}.`);

async function build() {
  if (existsSync(FOLDER)) return;
  const draft = `${FOLDER}.new`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  await sh(`git archive ${RELEASED} src migrations assets 'package*.json' tsconfig.json | tar -x -C '${draft}'`, ROOT);
  await sh('npm ci --ignore-scripts --no-audit && npm run build', draft);
  renameSync(draft, FOLDER);
}

/** Like `project.serve()`, with the released build and its own dependencies. */
export async function serveReleased({ cwd, env }) {
  await build();
  const service = await ready(launchForTest(process.execPath, [`${FOLDER}/dist/cli/main.js`, 'serve'], { cwd, env }));
  return Object.assign(service, {
    api: adminApi(service.adminUrl),
    send: (fields) => post(service.url, 'portal', portalBody(fields)),
  });
}
