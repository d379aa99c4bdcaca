import { copyFileSync, readFileSync, statSync } from 'node:fs';
import { get } from 'node:https';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { HAS_OPENSSL, makeAuthority } from '../support/certificates.js';
import { ROOT, ready } from '../support/child.js';
import { logged, makeProject } from '../support/project.js';
import { portalBody, post, sign } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const saying = (word) => `export default { on: '*', handle: (_event, { log }) => log.info('${word}') };`;
const NO_SECRETS = { WEBHOOK_PRIVATE_KEY: '', TALONIC_WEBHOOK_SECRET: '', ADMIN_TOKEN: '' };

test('with no settings at all it starts, says what to do next, and keeps its events through kill -9', {
  tags: 'slow',
}, async () => {
  const starter = { 'handlers/show-events.ts': readFileSync(`${ROOT}handlers/show-events.ts`) };
  const project = await makeProject(starter, { ...NO_SECRETS, DATABASE_URL: '', HOST: '' });
  const service = await project.serve();
  const [, next] = /npx --offline webhook-inbox (send [\w:.]+)/.exec(service.stdout);

  expect(await project.run(next.split(' '), { PORT: new URL(service.url).port })).toMatchObject({ code: 0 });
  await eventually(() => logged(service, 'handled an event').length === 1);
  const keysFile = join(project.cwd, '.data/keys.json');
  expect(statSync(keysFile).mode & 0o077).toBe(0);
  expect(readFileSync(join(project.cwd, '.data/.gitignore'), 'utf8')).toBe('*\n');
  for (const secret of Object.values(JSON.parse(readFileSync(keysFile, 'utf8'))))
    expect(service.stdout).not.toContain(secret);

  service.child.kill('SIGSTOP');
  expect(await project.run(['serve'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Another process is using .*\.data/),
  });
  await service.kill();
  const { adminUrl } = await project.serve();
  expect((await project.run(['events'], { ADMIN_URL: adminUrl })).stdout).toContain('talonic:run.completed');
});

test('every module in the folder is a handler, but for helpers, tests and declarations', async () => {
  const ignored = ['_shared.ts', 'a.test.ts', 'types.d.ts', '.#a.ts', 'notes.md', 'deeper/x.ts'];
  const project = await makeProject({
    ...Object.fromEntries(ignored.map((name) => [`handlers/${name}`, 'throw new Error("loaded")'])),
    'handlers/_word.ts': 'export enum Word { Typed = "typed" }',
    'handlers/a.ts': `import { defineHandler } from 'webhook-inbox'; import { Word } from './_word.js';
      export default defineHandler({ on: '*', handle: (_event: unknown, { log }) => log.info(Word.Typed) });`,
    'handlers/b.js': saying('b'),
    'handlers/c.mts': saying('c'),
    'handlers/d.mjs': `import { defineHandler } from 'webhook-inbox'; export default defineHandler({ name: 'named', on: '*', handle() {} });`,
    'sources/portal-eu.ts': `import { portal } from 'webhook-inbox'; export default portal({ secretEnv: 'EU_KEY' });`,
  });
  const service = await project.serve({ EU_KEY: 'new', EU_KEY_PREVIOUS: 'old' });
  const body = portalBody();
  expect((await post(service.url, 'portal-eu', body, { 'x-signature': sign(body, 'old') })).status).toBe(200);

  await eventually(async () => (await service.api.items('/jobs?state=done&type=portal-eu:extraction')).length === 4);
  expect((await service.api('/status')).body.handlers.map(({ name }) => name)).toEqual(['a', 'b', 'c', 'named']);
  expect(logged(service, 'typed')).toHaveLength(1);
});

test.each([
  ['a syntax error', 'const a = 1;\n\nconst b = ;', /handlers\/broken\.ts.*broken\.ts:3/s],
  ['a throw', 'interface A {\n  a: 1;\n}\nthrow new Error("no key");', /handlers\/broken\.ts: no key.*broken\.ts:4/s],
  ['a missing import', 'import "left-out";', /broken\.ts.*left-out/s],
  ['no default export', 'export const handler = {};', /broken\.ts.*export default/s],
])('a handler with %s stops the start, with its file and the reason', async (_name, text, message) => {
  const project = await makeProject({ 'handlers/broken.ts': text }, { DATABASE_URL: '' });
  expect(await project.run(['serve'])).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test("a failure points at the handler's own line, and a promise left rejected ends nothing", async () => {
  const text = `type Row = {\n  a: 1;\n};\nexport default { on: '*', maxAttempts: 1, handle(event: any) {\n  Promise.reject(new Error('stray'));\n  event.payload.no.such;\n} };`;
  const service = await (await makeProject({ 'handlers/buggy.ts': text })).serve();
  await service.send();

  expect(await eventually(async () => (await service.api.items('/jobs?state=dead'))[0])).toMatchObject({
    error: 'TypeError at buggy.ts:6',
  });
  await eventually(() => logged(service, 'a promise was left rejected').length === 1);
  expect((await service.send()).status).toBe(200);
  expect(service.stdout.includes('stray')).toBe(!ON_POSTGRES);
});

test('--watch restarts when a handler changes, and waits out a mistake', { tags: 'slow' }, async () => {
  const project = await makeProject({ 'handlers/a.ts': saying('before') });
  const service = await project.serve({}, ['--watch']);
  writeFiles(project.cwd, { 'handlers/a.ts': 'export default {' });
  await eventually(() => service.stderr.includes('Waiting for a change'));
  writeFiles(project.cwd, { 'handlers/a.ts': saying('after') });

  await ready(service, 2);
  await service.send();
  await eventually(() => logged(service, 'after').length === 1);
  expect((await service.kill('SIGTERM')).code).toBe(0);
});

test('a service that is still starting ends when its --watch is killed', { tags: 'slow' }, async () => {
  const stuck = `export default { on: '*', handle() {}, setup: ({ log }) => new Promise(() => log.info('stuck')) };`;
  const project = await makeProject({ 'handlers/a.ts': stuck });
  const watcher = project.start({}, ['--watch']);
  await eventually(() => logged(watcher, 'stuck').length === 1, 60_000);
  onTestFinished(() => void (watcher.ended || process.kill(logged(watcher, 'stuck')[0].pid, 'SIGKILL')));

  watcher.child.kill('SIGKILL');
  // The service shares the watcher's output, which closes only when both processes have ended.
  await eventually(() => watcher.ended);
});

test.runIf(HAS_OPENSSL)(
  'it serves HTTPS, and picks up a renewed certificate without a restart',
  { tags: 'slow' },
  async () => {
    const { ca, issue } = makeAuthority();
    const [first, renewed] = [issue('first'), issue('renewed')];
    const project = await makeProject({}, { TLS_CERT_FILE: first.certFile, TLS_KEY_FILE: first.keyFile });
    const service = await project.serve();
    const subject = () =>
      new Promise((resolve, reject) => {
        get(`${service.url}/healthz`, { ca: ca.cert, agent: false }, (response) =>
          resolve(response.resume().socket.getPeerCertificate().subject.CN),
        ).on('error', reject);
      });
    expect(
      await project.run(['send', 'portal:extraction', '--url', service.url], { NODE_EXTRA_CA_CERTS: ca.certFile }),
    ).toMatchObject({ code: 0 });

    copyFileSync(renewed.certFile, first.certFile);
    await eventually(() => service.stdout.includes('not a pair'));
    expect(await subject()).toBe('first');
    copyFileSync(renewed.keyFile, first.keyFile);
    await eventually(async () => (await subject()) === 'renewed');
  },
);

test('migrate applies what is pending, once', async () => {
  const { databaseUrl, dataDir } = await emptyStorage();
  const project = await makeProject({}, { DATABASE_URL: databaseUrl, DATA_DIR: dataDir });
  expect((await project.run(['migrate'])).stdout).toContain('001_tables.sql');
  expect(await project.run(['migrate'])).toMatchObject({ code: 0, stdout: 'The database is up to date.\n' });
});
