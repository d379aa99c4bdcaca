import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ROOT } from './support/child.js';
import { freePort } from './support/net.js';
import { makeProject, runCli } from './support/project.js';
import { sign } from './support/sender.js';
import { ON_POSTGRES, tempFolder } from './support/storage.js';

const KEY = 'whk_ä1#b2';
const BODY = '{"a":1}';

const run = (args, files, env = {}) => runCli(args, { cwd: tempFolder(files), env });
const whoSigned = (files, env = {}, key = KEY) =>
  run(['doctor', '--body', 'body', '--signature', sign(BODY, key)], { body: BODY, ...files }, env);

test.each([
  ['CRLF and a byte-order mark', `\ufeffWEBHOOK_PRIVATE_KEY="${KEY}"\r\nPORT=80\r\n`],
  ['UTF-16, as PowerShell writes it', Buffer.from(`\ufeffWEBHOOK_PRIVATE_KEY='${KEY}'\r\n`, 'utf16le')],
  [
    'export, spaces and a comment',
    `export WEBHOOK_PRIVATE_KEY = " ${KEY}\u00a0"\t# ours\nROLE=Receiver # or all\nPORT=\n`,
  ],
  ['a value over several lines', `PEM="a\nb c\nd"\nWEBHOOK_PRIVATE_KEY="${KEY}"`],
])('a .env with %s works like a clean one', async (_name, text) => {
  expect(await whoSigned({ '.env': text })).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^ok +WEBHOOK_PRIVATE_KEY signed/),
  });
});

test('the environment wins over .env unless it is empty, and may carry quotes and white space', async () => {
  expect((await whoSigned({ '.env': 'WEBHOOK_PRIVATE_KEY=other' }, { WEBHOOK_PRIVATE_KEY: `"${KEY}"\n` })).code).toBe(
    0,
  );
  expect((await whoSigned({ '.env': `WEBHOOK_PRIVATE_KEY="${KEY}"` }, { WEBHOOK_PRIVATE_KEY: '' })).code).toBe(0);
});

test.each([
  [{ '.env': 'WEBHOOK_PRIVATE_KEY=whk_secret#rest' }, 'WEBHOOK_PRIVATE_KEY in .env is cut short at its #'],
  [{ '.env': 'WEBHOOK_PRIVATE_KEY="whk_secret' }, 'WEBHOOK_PRIVATE_KEY starts with a quote'],
  [{ '.env': 'PORT=1\nset DATABASE_URL=whk_secret' }, 'Line 2 of .env is not NAME=value'],
  [
    { '.env': Buffer.from('WEBHOOK_PRIVATE_KEY=whk_secreté', 'latin1') },
    'WEBHOOK_PRIVATE_KEY in .env has bytes that are not UTF-8',
  ],
  [{ '.env': Buffer.from('PORT=1', 'utf16le') }, '.env is not UTF-8'],
  [{ '.env/inside': '' }, '.env cannot be read: EISDIR'],
  [{ '.env': 'WEBHOOK_PRIVATE_KEY_PREVIOUS=whk_secret' }, 'WEBHOOK_PRIVATE_KEY is not'],
  [{ '.env': 'NODE_ENV=production' }, 'NODE_ENV is production, but DATABASE_URL is not set'],
  [{ '.env': 'HOST=0.0.0.0' }, 'HOST is not loopback, but DATABASE_URL is not set'],
  [{ '.env': 'DATABASE_URL=postgres://127.0.0.1/db' }, 'Set WEBHOOK_PRIVATE_KEY or TALONIC_WEBHOOK_SECRET'],
  [{ '.env': 'HANDLERS_DIR=handers' }, 'handers, which is not a folder'],
])('the start stops at a mistake, and names it without quoting a secret (%#)', async (files, message) => {
  const { code, stderr } = await run(['serve'], files);
  expect([code, stderr]).toEqual([1, expect.stringContaining(message)]);
  expect(stderr).not.toContain('whk_secret');
});

test('one message lists every mistake, and every placeholder of .env.example', async () => {
  const example = readFileSync(`${ROOT}.env.example`, 'utf8');
  const mistakes = {
    PORT: 'eighty',
    ROLE: 'boss',
    MAX_BODY_BYTES: '32MB',
    RETENTION_DAYS: '0',
    TLS_KEY_FILE: 'key.pem',
  };
  const { stderr } = await run(['serve'], { '.env': example.replace(/^# (\w+=.*replace-me)/gm, '$1') }, mistakes);

  for (const name of Object.keys(mistakes)) expect(stderr).toContain(name);
  for (const name of ['WEBHOOK_PRIVATE_KEY', 'TALONIC_WEBHOOK_SECRET', 'DATABASE_URL', 'ADMIN_TOKEN'])
    expect(stderr).toContain(`${name} is still a placeholder`);
  expect((await run(['doctor'], { '.env': example })).code).toBe(0);
});

test('doctor says which key signed a body, or that none did', async () => {
  const env = { TALONIC_WEBHOOK_SECRET: 'new', TALONIC_WEBHOOK_SECRET_PREVIOUS: 'old' };
  expect((await whoSigned({}, env, 'old')).stdout).toContain('TALONIC_WEBHOOK_SECRET_PREVIOUS signed');
  expect((await whoSigned({ body: `${BODY}\r\n` }, env, 'new')).stdout).toContain('without its last line break');
  expect(await whoSigned({}, env, 'other')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('No key signed'),
  });
});

test('doctor reports a broken handler and an unreachable database together, without the password', async () => {
  const env = { WEBHOOK_PRIVATE_KEY: 'key', DATABASE_URL: `postgres://me:hunter2@127.0.0.1:${await freePort()}/db` };
  const { code, stdout } = await run(['doctor'], { 'handlers/a.ts': 'export default 1;' }, env);
  expect([code, stdout]).toEqual([
    1,
    expect.stringMatching(/problem .*a\.ts.*problem .*ECONNREFUSED.*Check DATABASE_URL/s),
  ]);
  expect(stdout).not.toContain('hunter2');
});

test.runIf(ON_POSTGRES)('doctor sees pending migrations and does not apply them', async () => {
  const project = await makeProject();
  for (const _ of [1, 2]) expect((await project.run(['doctor'])).stdout).toContain('webhook-inbox migrate');
  await project.run(['migrate']);
  expect((await project.run(['doctor'])).stdout).toContain('The schema is up to date.');
});
