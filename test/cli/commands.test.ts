import { expect, test } from 'vitest';
import { PermanentError } from 'webhook-inbox';
import { seedEvents } from '../admin/seed.js';
import { recorder, startInbox, startMock } from '../support/inbox.js';
import { freePort } from '../support/net.js';
import { makeProject, runCli } from '../support/project.js';
import { portalBody, SECRETS } from '../support/sender.js';
import { tempFolder, writeFiles } from '../support/storage.js';
import { eventually } from '../support/wait.js';

async function operate(options?) {
  const inbox = await startInbox(options);
  const cwd = tempFolder({ 'body.json': portalBody({ eventId: 'from a file' }), 'broken.json': '{' });
  const cli = (line, { env = {}, input = '' } = {}) =>
    runCli(line.split(' '), {
      cwd,
      input,
      env: { ...SECRETS, ADMIN_URL: inbox.adminUrl, PORT: new URL(inbox.url).port, ...env },
    });
  return { inbox, cwd, cli, json: async (line) => JSON.parse((await cli(`${line} --json`)).stdout) };
}

const failing = (message) => ({ on: '*', handle: () => Promise.reject(new PermanentError(message)) });

test('send signs a sample or a file, and its exit code says whether it was accepted', { tags: 'slow' }, async () => {
  const { cli, json } = await operate();
  expect(await cli('send talonic:run.completed')).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/^200 {"status":"accepted"}\nStored as event \d+\.\n$/),
  });
  expect(await cli('send portal body.json')).toMatchObject({ code: 0 });
  expect(await cli('send portal broken.json')).toMatchObject({ code: 1, stdout: expect.stringContaining('202') });
  expect(await cli('send portal:extraction', { env: { WEBHOOK_PRIVATE_KEY: 'wrong' } })).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('401'),
  });
  expect(await cli('send talonic:run.complete')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Did you mean "talonic:run.completed"?'),
  });
  expect((await json('events --type *')).items).toMatchObject([
    { dedupeKey: 'from a file' },
    { type: 'talonic:run.completed' },
  ]);
});

test("no command lets a sender's control characters reach the terminal", { tags: 'slow' }, async () => {
  const nasty = '\u001b]0;x\u0007\u009b2J\r\u202e';
  const { inbox, cli, json } = await operate({ handlers: { failing: failing(nasty) } });
  const body = portalBody({ eventId: nasty, webhookType: nasty });
  await inbox.post('portal', body);
  await inbox.post('portal', nasty);
  const [{ eventId }] = await inbox.settled();
  const [{ id: heldId }] = await inbox.api.items('/held');

  for (const line of [
    'events',
    'jobs',
    'held',
    `show ${eventId}`,
    `show ${heldId}`,
    'jobs --json',
    `release ${heldId}`,
  ]) {
    const { stdout } = await cli(line);
    expect([line, stdout]).toEqual([line, expect.stringContaining('\\u001b')]);
    expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
  }
  expect(await json(`show ${eventId}`)).toMatchObject({ dedupeKey: nasty, body });
  expect((await cli(`show ${eventId} --raw`)).stdout).toBe(body);
});

test('replay and erase show a count and change nothing without a yes', { tags: 'slow' }, async () => {
  const { inbox, cli, json } = await operate({ handlers: { failing: failing('no') } });
  await Promise.all([inbox.send({ customer: 'acme' }), inbox.send()]);
  await inbox.settled();
  const attempts = async () => (await inbox.sql('select from webhook_inbox.attempts')).length;

  expect(await cli('replay --dry-run')).toMatchObject({ code: 0, stdout: 'This would replay 2 dead jobs.\n' });
  expect(await cli('replay', { input: 'n\n' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('replay 2 dead jobs. Go on?'),
  });
  expect(await cli('erase --containing acme --force')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--yes'),
  });
  expect(await attempts()).toBe(2);
  expect(await cli('replay', { input: 'y\n' })).toMatchObject({ code: 0, stdout: 'Replayed 2 dead jobs.\n' });
  await eventually(async () => (await attempts()) === 4);
  expect(await json('erase --containing acme --force --yes')).toEqual({ count: 1 });
  expect((await json('jobs')).items.map(({ state }) => state).sort()).toEqual(['dead', 'dismissed']);
});

test('status, pause, resume and forget report what they did, and failures exit with 1', { tags: 'slow' }, async () => {
  const { inbox, cli, json } = await operate({ handlers: { invoices: recorder() } });
  await cli('pause invoices');
  await inbox.send();
  expect((await cli('status')).stdout).toMatch(/invoices +paused +1 /);
  expect(await json('resume invoices')).toEqual({ handler: 'invoices', paused: false });

  const failures = [
    [await cli('pause invoice'), 'Did you mean "invoices"?'],
    [await cli('forget invoices'), 'still runs'],
    [await cli('show 12'), 'no event 12'],
    [await cli('replay 12 --yes'), 'nothing to replay'],
    [await cli('events --since 01/02/2027'), 'since must be'],
    [await cli('status', { env: { ADMIN_TOKEN: 'wrong' } }), 'refused ADMIN_TOKEN'],
    [await cli('status', { env: { ADMIN_URL: `http://127.0.0.1:${await freePort()}` } }), 'ECONNREFUSED'],
  ];
  for (const [result, message] of failures)
    expect(result).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining(message) });
});

test('erase names the events that it leaves and exits with 1, and forget asks first', async () => {
  const before = await startInbox({ handlers: { removed: recorder() } });
  await before.stop();
  const { inbox, cli } = await operate({ storage: before.storage });
  await inbox.send({ customer: 'acme' });
  const [{ id }] = await inbox.api.items('/events');

  expect(await cli('erase --containing acme --yes')).toMatchObject({
    code: 1,
    stdout: 'Erased 0 stored bodies for good.\n',
    stderr: expect.stringMatching(new RegExp(`Left ${id}: .* job of removed.* --force`)),
  });
  expect(await cli('forget removed')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('cancel 1 job. Go on?'),
  });
  expect(await inbox.api.items('/jobs')).toHaveLength(1);
  expect(await cli('forget removed', { input: 'y\n' })).toMatchObject({ code: 0 });
  expect(await inbox.api.items('/jobs')).toEqual([]);
});

test('a bulk command that is cut short says how many it did', async () => {
  const { inbox, cli } = await operate({ handlers: { late: recorder() } });
  await inbox.api('/handlers/late/pause', {});
  await seedEvents(inbox, 1_116);
  await inbox.sql('alter table webhook_inbox.audit add check (count <= 1000)');

  expect(await cli('replay --state missed --handler late', { input: 'y\n' })).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/1,116 jobs, which will only wait.*1,000 had been done, and the rest were not/s),
  });
  expect((await inbox.api('/status')).body.handlers).toMatchObject([{ pending: 1_000 }]);
});

test('what export writes, send posts to another inbox byte for byte, and a broken export exits with 1', {
  tags: 'slow',
}, async () => {
  const { inbox, cwd, cli } = await operate();
  const body = ` ${portalBody({ file: 'März\u009b\u202e' })}\r\n`;
  await inbox.post('portal', body);
  const handler = recorder();
  const other = await startInbox({ handlers: { handler } });

  const { stdout, stderr } = await cli('export --source portal');
  writeFiles(cwd, { 'events.jsonl': stdout });
  expect([stderr, (await cli(`send events.jsonl --url ${other.url}`)).code]).toEqual(['Exported 1 event.\n', 0]);
  await other.settled();
  expect(handler.events.map(({ rawBody }) => rawBody.toString())).toEqual([body]);

  const breaking = await startMock((_request, response) => response.write(stdout, () => response.destroy()));
  expect(await cli('export', { env: { ADMIN_URL: breaking.url } })).toMatchObject({ code: 1 });
});

test("a named token's actions go on record under its name", { tags: 'slow' }, async () => {
  const token = 'token-of-maria-0123456789';
  const project = await makeProject({ 'handlers/save.ts': "export default { on: '*', handle() {} };" });
  const service = await project.serve({ ADMIN_TOKEN_MARIA: token });
  const env = { ADMIN_URL: service.adminUrl, ADMIN_TOKEN: token };

  await runCli(['pause', 'save', '--reason', 'ticket 7'], { cwd: project.cwd, env });
  expect((await runCli(['audit'], { cwd: project.cwd, env })).stdout).toMatch(/maria +paused save +- +ticket 7/);
});
