import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { freePort } from '../support/net.js';
import { makeProject, runCli } from '../support/project.js';
import { portalBody, post, sign } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES, tempFolder, writeFiles } from '../support/storage.js';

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
  [
    'values that Docker Compose reads alike',
    `A='$B\\t#'\nB=5$ # $C\nC="a\\nb"\nD=C:\\temp\nWEBHOOK_PRIVATE_KEY='${KEY}'`,
  ],
  ["the app's own variables", `POST=1\nPORT=1\nDATABASE_URI=a\nDATABASE_URL=\nWEBHOOK_PRIVATE_KEY='${KEY}'`],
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
  [{ '.env': 'RETENTON_DAYS=90' }, 'RETENTON_DAYS is not a setting. Did you mean RETENTION_DAYS?'],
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
  const project = await makeProject({}, { DATABASE_URL: (await emptyStorage()).databaseUrl });
  for (const _ of [1, 2]) expect((await project.run(['doctor'])).stdout).toContain('webhook-inbox migrate');
  await project.run(['migrate']);
  expect((await project.run(['doctor'])).stdout).toContain('The schema is up to date.');
});

test('a value that Docker Compose would read differently stops the start, with advice that works in both', async () => {
  const values = {
    // biome-ignore lint/suspicious/noTemplateCurlyInString: it is Compose's syntax.
    BRACED: '${OTHER}',
    BARE: 'whk_secret$rest',
    QUOTED: '"whk_secret$rest"',
    DOUBLED: 'whk_secret$$',
    ESCAPED: String.raw`"whk_secret\\rest"`,
    BACKTICKS: '`whk_secret`',
    TAB: 'whk_secret\t# ours',
    NO_VALUE: ' # none yet',
    TRAILING: '"whk_secret" rest',
    LATER_LINE: '"whk_secret\n$rest"',
  };
  const lines = Object.entries(values).map((pair) => pair.join('='));
  const { code, stderr } = await run(['serve'], { '.env': [...lines, 'stray'].join('\n') });

  expect(code).toBe(1);
  for (const name of Object.keys(values)) expect(stderr).toMatch(new RegExp(`- ${name} in .env .*: ${name}='…'`));
  expect(stderr).toContain('Line 12 of .env');
  expect(stderr).not.toContain('whk_secret');
});

test('misspelt names and ambiguous numbers stop the start, in the environment too', async () => {
  const slips = {
    LOG_LEVLE: 'LOG_LEVEL',
    max_body_bytes: 'MAX_BODY_BYTES',
    DATABSE_URL_FILE: 'DATABASE_URL',
    TALONIC_WEBHOOKS_SECRET: 'TALONIC_WEBHOOK_SECRET',
  };
  const env = Object.fromEntries(Object.keys(slips).map((name) => [name, '1']));
  const { stderr } = await run(['serve'], {}, { ...env, RETENTION_DAYS: '1.825' });

  for (const [typed, meant] of Object.entries(slips))
    expect(stderr).toContain(`${typed} is not a setting. Did you mean ${meant}?`);
  expect(stderr).toContain('RETENTION_DAYS could be a fraction or thousands. Write 1825 or 1.8250.');
});

test('doctor names lines of .env that have no effect', async () => {
  const { stdout } = await run(['doctor'], {
    '.env': 'NODE_OPTIONS=--import=./tracing.mjs\nPORT=1\nROLE=\nPORT=2\nROLE=all',
  });
  expect(stdout).toMatch(/warning +NODE_OPTIONS in .env has no effect/);
  expect(stdout.match(/\w+(?= is in .env twice)/g)).toEqual(['PORT']);
});

test.runIf(ON_POSTGRES)('the database URL, keys and tokens are read from files, however they were saved', async () => {
  const project = await makeProject({
    'sources/eu.ts': `import { portal } from 'webhook-inbox'; export default portal({ secretEnv: 'EU_KEY' });`,
    key: Buffer.from(`\ufeff${KEY}$x\r\n`, 'utf16le'),
    token: '\ufeffthe-shared-token\n\n',
    ana: 'the-token-of-ana',
    'api-key': 'tlnc_1\n',
    'handlers/a.ts': `console.log('API key', process.env.TALONIC_API_KEY); export default { on: '*', handle() {} };`,
  });
  writeFiles(project.cwd, { url: `${project.env.DATABASE_URL}\n` });
  const files = {
    DATABASE_URL_FILE: 'url',
    EU_KEY_FILE: 'key',
    TALONIC_API_KEY_FILE: 'api-key',
    ADMIN_TOKEN_FILE: 'token',
    ADMIN_TOKEN_ANA_FILE: 'ana',
  };
  const service = await project.serve({ DATABASE_URL: '', ADMIN_TOKEN: '', ...files });
  const body = portalBody();
  const statusWith = async (token) =>
    (await fetch(`${service.adminUrl}/api/status`, { headers: { authorization: `Bearer ${token}` } })).status;

  expect((await post(service.url, 'eu', body, { 'x-signature': sign(body, `${KEY}$x`) })).status).toBe(200);
  expect(await project.sql('select source from webhook_inbox.events')).toEqual([{ source: 'eu' }]);
  expect(await statusWith('the-shared-token')).toBe(200);
  expect(await statusWith('the-token-of-ana')).toBe(200);
  expect(service.stdout).toContain('API key tlnc_1\n');
  // The name of a file is not the token of someone called "file".
  expect(await statusWith('token')).toBe(401);
  expect(await statusWith('ana')).toBe(401);
});

test('a secret file that cannot be meant stops the start, and nothing falls back to a default', async () => {
  const files = { empty: '\n', 'folder/x': '', line: 'ADMIN_TOKEN_C=whk_secret', big: 'a'.repeat(2 ** 20 + 1) };
  const { code, stderr } = await run(['serve'], files, {
    DATABASE_URL_FILE: 'postgres://me:whk_secret@host/db',
    WEBHOOK_PRIVATE_KEY_FILE: 'empty',
    TALONIC_WEBHOOK_SECRET: 'whk_secret',
    TALONIC_WEBHOOK_SECRET_FILE: 'line',
    ADMIN_TOKEN: 'whk_secret',
    ADMIN_TOKEN_A: 'whk_secret',
    ADMIN_TOKEN_B_FILE: 'folder',
    ADMIN_TOKEN_C_FILE: 'line',
    ADMIN_TOKEN_D_FILE: 'big',
  });

  expect(code).toBe(1);
  for (const message of [
    'DATABASE_URL_FILE names cannot be read: ENOENT',
    'WEBHOOK_PRIVATE_KEY_FILE names is empty',
    'TALONIC_WEBHOOK_SECRET and TALONIC_WEBHOOK_SECRET_FILE are both set',
    'ADMIN_TOKEN_A is the same as ADMIN_TOKEN',
    'ADMIN_TOKEN_B_FILE names cannot be read: EISDIR',
    'ADMIN_TOKEN_C_FILE names has "ADMIN_TOKEN_C=" in it',
    'ADMIN_TOKEN_D_FILE names is over 1 MiB',
  ])
    expect(stderr).toContain(message);
  expect(stderr).not.toContain('whk_secret');
});
