import { randomUUID } from 'node:crypto';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { describeAudit } from '../../src/admin/format-verbs.ts';
import { gate, recorder, startInbox } from '../support/inbox.js';
import { listenOnLoopback } from '../support/net.js';
import { portalBody, TOKEN } from '../support/sender.js';
import { emptyStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { allSteps, seedEvents } from './seed.js';

test('an action that is sent again, or by a second operator who saw the same, happens once', async () => {
  const handler = recorder();
  const inbox = await startInbox({ handlers: { handler } });
  for (let n = 0; n < 3; n++) await inbox.send();
  await inbox.settled();
  const request = { state: 'done', handler: 'handler' };
  const { actionId, seenAt } = (await inbox.api('/replay', { ...request, dryRun: true })).body;
  await inbox.send();
  await inbox.settled();
  const replay = async (actionId) => (await inbox.api('/replay', { ...request, actionId, seenAt })).body.count;

  expect(await Promise.all([replay(actionId), replay(actionId)])).toEqual([3, 3]);
  await inbox.settled();
  expect({ again: await replay(actionId), other: await replay(randomUUID()) }).toEqual({ again: 3, other: 0 });
  expect(handler.events).toHaveLength(7);
  expect((await inbox.api.items('/audit')).map(({ count }) => count)).toEqual([0, 3]);
  expect((await inbox.api('/cancel', { actionId })).body.error.code).toBe('action_id_used');

  await inbox.api('/handlers/handler/pause', {});
  expect((await inbox.api('/handlers/handler/resume', { seenAt })).body.error.code).toBe('changed');
});

test('the audit says who did what, to how many and why, and is found by what it changed', async () => {
  const inbox = await startInbox({ handlers: { handler: recorder() } });
  await inbox.api('/handlers/handler/pause', { reason: 'a bug\0' });
  for (const eventId of ['a', 'b']) await inbox.send({ eventId });
  const [other, { id }] = await inbox.api.items('/events');
  await inbox.api('/cancel', { dryRun: true });
  await inbox.api('/cancel', { id, reason: ' paid by hand ' });

  const cancel = { actor: 'admin', action: 'cancel', count: 1, reason: 'paid by hand', filter: { id }, finished: true };
  const pause = { action: 'pause', handler: 'handler', reason: 'a bug\0' };
  const { items, nextCursor } = (await inbox.api('/audit?limit=1')).body;
  expect([items, await inbox.api.items(`/audit?cursor=${nextCursor}`)]).toMatchObject([[cancel], [pause]]);
  expect(await inbox.api.items('/audit?action=Pause&actor=admin&handler=handler&since=1h')).toMatchObject([pause]);
  expect((await inbox.api(`/events/${id}`)).body.actions).toMatchObject([cancel]);
  expect(await inbox.api.items(`/audit?id=${other.id}`)).toEqual([]);
});

test("the audit's handler filter finds the actions that named no handler, and an erasure's record has all it took", async () => {
  const split = { on: 'portal:*', handle: (_, { emit }) => [1, 2].map((key) => emit('app:row', {}, { key })) };
  const inbox = await startInbox({ handlers: { split, post: recorder('app:*') } });
  await inbox.api('/handlers/post/pause', {});
  await inbox.send();
  await eventually(async () => (await inbox.api.items('/jobs?handler=post')).length === 2);
  await inbox.api('/cancel', {});
  await inbox.api('/replay', { state: 'cancelled' });
  await inbox.api('/erase', { source: 'portal', force: true });

  expect((await inbox.api.items('/audit?handler=post')).map(describeAudit)).toEqual([
    'erased 1 stored body and 2 emitted events, and ended 2 jobs of post',
    'replayed 2 cancelled jobs of post',
    'cancelled 2 unfinished jobs of post',
    'paused post',
  ]);
  expect(await inbox.api.items('/audit?handler=split')).toEqual([]);
});

test('an export that reuses an action id for other events gets a record of its own', async () => {
  const inbox = await startInbox();
  for (const customer of ['kim', 'bob', 'bob']) await inbox.send({ customer });
  const { seenAt, count } = (await inbox.api('/export/count?containing=bob')).body;
  const query = `${inbox.adminUrl}/api/export?actionId=${randomUUID()}&seenAt=${seenAt}&containing=`;
  for (const text of ['kim', 'bob', 'bob'])
    await (await fetch(query + text, { headers: { authorization: `Bearer ${TOKEN}` } })).text();

  expect(await inbox.api.items('/audit')).toMatchObject([{ count }, { count: 1 }]);
  expect(count).toBe(2);

  const open = query.replace(seenAt, '2999-01-01');
  for (const customer of ['zoë', 'zoë']) {
    await inbox.send({ customer });
    await (await fetch(open + customer, { headers: { authorization: `Bearer ${TOKEN}` } })).text();
  }
  expect((await inbox.api.items('/audit')).map((record) => record.count)).toEqual([2, 1, 2, 1]);
});

test('a change whose record cannot be written is not made', async () => {
  const inbox = await startInbox({ handlers: { handler: recorder() } });
  await inbox.sql('alter table webhook_inbox.audit add check (false)');

  expect((await inbox.api('/handlers/handler/pause', {})).body.error).toMatchObject({
    changed: 'no',
    message: expect.stringContaining('This try changed nothing.'),
  });
  expect((await inbox.api('/status')).body.handlers).toMatchObject([{ paused: false }]);
});

test('an action that was cut short is on record as such, and goes on under its id', async () => {
  const inbox = await startInbox({ handlers: { handler: recorder() } });
  await inbox.api('/handlers/handler/pause', {});
  await seedEvents(inbox, 1_116);
  const request = { state: 'missed', handler: 'handler', actionId: randomUUID() };

  await inbox.api('/replay', request);
  expect(await inbox.api.items('/audit?action=replay')).toMatchObject([{ count: 1_000, finished: false }]);
  expect((await allSteps(inbox, '/replay', request)).map(({ count }) => count)).toEqual([1_000, 116]);
  expect(await inbox.api.items('/audit?action=replay')).toMatchObject([
    { count: 1_116, jobs: { handler: 1_116 }, finished: true },
  ]);
  expect((await allSteps(inbox, '/cancel', {})).map(({ count }) => count)).toEqual([1_000, 116]);
});

test('export gives exact bytes, oldest first and past its page, without erased events', async () => {
  const inbox = await startInbox();
  await seedEvents(inbox, 1_200);
  const body = `\ufeff${portalBody({ eventId: 'last', file: 'März\u2028' })}\n`;
  await inbox.post('portal', body);
  await inbox.api('/erase', { containing: '{"n" : 2}' });
  const read = (query) =>
    fetch(`${inbox.adminUrl}/api/export?${query}`, { headers: { authorization: `Bearer ${TOKEN}` } });

  const text = await (await read('source=portal&reason=move')).text();
  const lines = text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(lines).toHaveLength(1_200);
  expect(lines.slice(0, 2).map(({ dedupeKey }) => dedupeKey)).toEqual(['1', '3']);
  expect(lines.at(-1)).toMatchObject({ source: 'portal', type: 'portal:extraction', dedupeKey: 'last', body });
  expect(await inbox.api.items('/audit?action=export')).toMatchObject([
    { count: 1_200, reason: 'move', finished: true },
  ]);
  expect((await read('handler=nobody')).status).toBe(404);
});

/** A proxy that holds bytes back and later delivers them, as a frozen server would. */
async function startFreezer(url) {
  const { hostname, port } = new URL(url);
  const sockets = [];
  let flow = gate();
  flow.open();
  const server = createServer((client) => {
    const upstream = connect(Number(port), hostname);
    for (const [from, to] of [
      [client, upstream],
      [upstream, client],
    ]) {
      sockets.push(from.on('error', () => {}));
      from.on('data', (chunk) => flow.opened.then(() => to.write(chunk)));
      from.on('close', () => flow.opened.then(() => to.destroy()));
    }
  });
  return {
    url: Object.assign(new URL(url), { port: await listenOnLoopback(server) }).href,
    freeze() {
      flow = gate();
    },
    thaw: () => flow.open(),
    close() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

test.runIf(ON_POSTGRES)(
  'a database that is frozen or down is reported as such, and what was refused never happens',
  { tags: 'slow' },
  async () => {
    const proxy = await startFreezer((await emptyStorage()).databaseUrl);
    onTestFinished(proxy.close);
    const inbox = await startInbox({ storage: { databaseUrl: proxy.url }, handlers: { handler: recorder() } });
    const tryBoth = async () =>
      (await Promise.all([inbox.api('/handlers/handler/pause', {}), inbox.api('/events')])).map(
        ({ body }) => body.error,
      );
    const unreachable = [
      { code: 'database_unreachable', message: expect.stringMatching(/cannot be reached.*This try changed nothing/) },
      { code: 'database_unreachable' },
    ];

    proxy.freeze();
    expect(await tryBoth()).toMatchObject(unreachable);
    proxy.thaw();
    await eventually(async () => (await inbox.api('/status')).status === 200, 60_000);
    expect((await inbox.api('/status')).body.handlers).toMatchObject([{ paused: false }]);
    proxy.close();
    expect(await tryBoth()).toMatchObject(unreachable);
  },
);
