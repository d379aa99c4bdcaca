import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { ROOT, ready } from '../support/child.js';
import { query } from '../support/postgres.js';
import { launchForTest } from '../support/project.js';
import { adminApi, KEYS, post, TOKEN, talonicBody } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const APP = `
  import express from 'express';
  import { createInbox } from 'webhook-inbox';
  import { saveRecords } from 'webhook-inbox/recipes';

  const inbox = createInbox({
    ...JSON.parse(process.env.OPTIONS),
    handlers: { save: saveRecords({ table: 'invoices', columns: { total: 'numeric' }, map: ({ data }) => ({ total: data.total }) }) },
  });
  inbox.start().then(() => {
    const server = express().use(inbox.router).listen(0, '127.0.0.1', () => {
      console.log(JSON.stringify({ msg: 'ready', url: 'http://127.0.0.1:' + server.address().port }));
    });
  });`;
// Express and pg are CommonJS, so any ESM bundle of them needs this.
const REQUIRE = `import { createRequire } from 'node:module'; const require = createRequire(import.meta.url);`;

test.runIf(ON_POSTGRES).each([
  ['esm', 'main.mjs', REQUIRE],
  ['cjs', 'main.cjs', ''],
])('an app bundled as %s works with nothing of the package on disk', async (format, file, js) => {
  const cwd = tempFolder({ 'migrations/001_of_the_app.sql': 'create table of_the_app ()' });
  const { warnings, metafile } = await build({
    stdin: { contents: APP, resolveDir: ROOT },
    outfile: join(cwd, 'dist/server', file),
    bundle: true,
    platform: 'node',
    format,
    banner: { js },
    metafile: true,
  });
  expect(warnings).toEqual([]);
  expect(Object.keys(metafile.inputs).filter((path) => /pglite|jiti|oxc-|pino-pretty/.test(path))).toEqual([]);
  expect(readdirSync(join(cwd, 'dist/server'))).toEqual([file]);
  const start = (options) =>
    launchForTest(process.execPath, [`dist/server/${file}`], {
      cwd,
      env: { OPTIONS: JSON.stringify({ keys: KEYS, adminToken: TOKEN, adminPort: 0, ...options }) },
    });

  const { databaseUrl } = await emptyStorage();
  const app = await ready(start({ databaseUrl }));
  const run = talonicBody('run.completed', { records: [{ data: { total: 5 } }] });
  expect((await post(app.url, 'talonic', run)).status).toBe(200);
  await eventually(async () => (await query(databaseUrl, 'select from invoices where total = 5')).length === 1);
  expect(await query(databaseUrl, `select to_regclass('of_the_app') as made`)).toEqual([{ made: null }]);
  const { adminUrl } = await eventually(() => app.logs().find((line) => line.adminUrl));
  expect((await fetch(`${adminUrl}/assets/dashboard.css`)).status).toBe(200);
  expect((await adminApi(adminUrl)('/status')).status).toBe(200);

  expect((await start({ dataDir: 'data' }).exited).stderr).toMatch(/embedded database needs.*Set DATABASE_URL/s);
});
