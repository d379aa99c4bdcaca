import { expect, test } from 'vitest';
import { recorder, startInbox } from '../support/inbox.js';
import { runCli } from '../support/project.js';
import { SECRETS } from '../support/sender.js';
import { tempFolder, writeFiles } from '../support/storage.js';

async function copy(from, to) {
  const cwd = tempFolder();
  const cli = (...args) => runCli(args, { cwd, env: { ...SECRETS, ADMIN_URL: from.adminUrl } });
  writeFiles(cwd, { 'all.jsonl': (await cli('export')).stdout });
  const sent = await cli('send', 'all.jsonl', '--url', to.url, '--admin-url', to.adminUrl);
  expect(sent).toMatchObject({ code: 0, stderr: expect.not.stringContaining('did not become') });
}

test("an export brings back the app's timers: fired ones once, and a waiting one so that it can be called off", async () => {
  const [from, to] = [await startInbox(), await startInbox()];
  const timer = { type: 'app:chase', key: 'loan:7' };
  for (const [n, delayMs] of [0, 0, 3_600_000].entries())
    await from.api('/schedule', { ...timer, payload: { n }, delayMs, refs: ['März "1".pdf'] });
  for (const _ of [1, 2]) await copy(from, to);

  expect((await to.api.items('/events')).filter(({ erasedBy }) => !erasedBy)).toHaveLength(3);
  expect((await to.api('/unschedule', timer)).body).toEqual({ removed: true });
  expect((await to.api(`/find?text=${encodeURIComponent('März "1".pdf')}`)).body.items).toHaveLength(2);

  // Neither a fired timer nor a timer that was called off comes back.
  for (const target of [from, to]) await copy(from, target);
  expect(await from.api.items('/events')).toHaveLength(3);
  expect((await to.api.items('/events')).map(({ erasedBy }) => erasedBy)).toEqual(['unschedule', null, null]);
});

test('a fired timer in an export replaces no timer that is waiting', async () => {
  const [from, to] = [await startInbox(), await startInbox()];
  const timer = { type: 'app:chase', key: 7 };
  const refs = Array.from({ length: 40 }, (_, n) => `a/b/c/${n}.pdf`);
  await from.api('/schedule', { ...timer, payload: {}, delayMs: 0, refs });
  await to.api('/schedule', { ...timer, payload: {}, delayMs: 3_600_000 });
  await copy(from, to);

  expect((await to.api('/unschedule', timer)).body).toEqual({ removed: true });
  expect(
    await to.sql(`select distinct coalesce(sent, folded) from webhook_inbox.refs where folded like '%.pdf'`),
  ).toHaveLength(40);
});

test("an export brings back the app's parts in their joins, which complete once", async () => {
  const joined = recorder(['app:loan.*', 'app:run.*']);
  const [from, to] = [await startInbox(), await startInbox({ handlers: { joined } })];
  const of = ['März "1"', 'fee'];
  const emit = (key, group) => from.api('/emit', { type: 'app:part', payload: {}, key, group });
  for (const part of of) await emit(part, { kind: 'loan', id: 'L "1"', part, of, timeoutMs: 3_600_000 });
  await emit('fee', { kind: 'run', id: 7, part: 0, of: 1 });
  for (const _ of [1, 2]) await copy(from, to);

  await to.settled();
  expect(joined.events.map(({ type, payload }) => `${type} ${payload.groupId}`).sort()).toEqual([
    'app:loan.complete L "1"',
    'app:run.complete 7',
  ]);
});
