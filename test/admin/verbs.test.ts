import { expect, test } from 'vitest';
import { PermanentError, RetryLater } from 'webhook-inbox';
import { recorder, startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';
import { allSteps, seedEvents } from './seed.js';

const FOUR_HOURS = 4 * 3_600_000;

/** Fails as `failure` says, until that is unset. */
function failing(failure, options = {}) {
  const handler = recorder('*', {
    ...options,
    failure,
    handle(event) {
      if (handler.failure) throw handler.failure(event.payload);
      handler.events.push(event);
    },
  });
  return handler;
}

const statesOf = async (inbox) => (await inbox.api.items('/jobs')).map(({ state }) => state).reverse();
const handlerOf = async (inbox) => (await inbox.api('/status')).body.handlers[0];
const putOff = (inbox, count) =>
  eventually(
    async () => (await inbox.sql(`select from webhook_inbox.attempts where outcome = 'deferred'`)).length === count,
  );

test('retry runs a job that is due in four hours now, and a timer only when it is asked for', async () => {
  const handler = failing(() => new RetryLater({ delayMs: FOUR_HOURS }), { on: ['portal:*', 'app:*'] });
  const inbox = await startInbox({ handlers: { handler } });
  await inbox.send();
  await inbox.api('/emit', { type: 'app:remind', payload: {}, key: 'a', delayMs: FOUR_HOURS });
  await putOff(inbox, 1);
  handler.failure = undefined;
  expect(await handlerOf(inbox)).toMatchObject({ pending: 1, scheduled: 1 });

  expect((await inbox.api('/retry', {})).body.count).toBe(1);
  await eventually(async () => (await statesOf(inbox)).join() === 'done,scheduled');
  expect(await handlerOf(inbox)).toMatchObject({ pending: 0, scheduled: 1, oldestPendingAt: null });
  expect((await inbox.api('/retry', { state: 'scheduled' })).body.count).toBe(1);
  await inbox.settled();
  expect(handler.events.map(({ type }) => type)).toEqual(['portal:extraction', 'app:remind']);
});

test('a cancelled job frees its serial key, is neither backlog nor missed, and can be replayed', async () => {
  const seen = [];
  let stuck = true;
  const handle = ({ payload }) => {
    if (stuck && payload.n === 1) throw new RetryLater({ delayMs: FOUR_HOURS });
    seen.push(payload.n);
  };
  const inbox = await startInbox({ handlers: { pay: { on: '*', replayable: false, serialKey: () => 'k', handle } } });
  for (const n of [1, 2]) await inbox.send({ n });
  await putOff(inbox, 1);
  const [, { id }] = await inbox.api.items('/events');

  expect((await inbox.api('/cancel', { id })).body.count).toBe(1);
  expect(await inbox.settled()).toMatchObject([{ state: 'cancelled' }, { state: 'done' }]);
  expect(await inbox.api.items('/jobs?state=missed&handler=pay')).toEqual([]);
  expect(await inbox.api.items('/jobs?state=done')).toHaveLength(1);
  stuck = false;
  expect((await inbox.api('/replay', { state: 'cancelled' })).body.count).toBe(1);
  await inbox.settled();
  expect(seen).toEqual([2, 1]);
});

test('dead jobs are grouped by message, searched, paged, and dismissed a group at a time', async () => {
  const handler = failing(({ why }) => new PermanentError(why));
  const inbox = await startInbox({ handlers: { handler } });
  for (const why of ['No "vendor"', 'No "vendor"', 'No "vendor" id', 'Too late']) await inbox.send({ why });
  await inbox.settled();

  const { items, nextCursor } = (await inbox.api('/dead?limit=2')).body;
  expect([...items, ...(await inbox.api.items(`/dead?cursor=${nextCursor}`))]).toMatchObject([
    { message: 'No "vendor"', count: 2 },
    { message: 'Too late', count: 1 },
    { message: 'No "vendor" id', count: 1 },
  ]);
  expect(await inbox.api.items('/dead?message=no "VENDOR')).toHaveLength(2);
  expect(await inbox.api.items('/jobs?message=no "VENDOR')).toHaveLength(3);

  const { error, messageHash } = items[0];
  expect((await inbox.api('/dismiss', { error, messageHash })).body.count).toBe(2);
  expect(await handlerOf(inbox)).toMatchObject({ dead: 2 });
  expect(await inbox.api.items('/jobs?state=dismissed')).toMatchObject(Array(2).fill({ message: 'No "vendor"' }));
  handler.failure = undefined;
  await inbox.api('/handlers/handler/pause', {});
  expect((await inbox.api('/replay', { state: 'dismissed', dryRun: true })).body).toMatchObject({
    handlers: [{ name: 'handler', count: 2, waits: 'paused' }],
    errors: [{ error: expect.stringContaining('No "vendor"'), count: 2 }],
  });
  await inbox.api('/handlers/handler/resume', {});
  await inbox.api('/replay', { state: 'dismissed' });
  await inbox.settled();
  expect(await statesOf(inbox)).toEqual(['done', 'done', 'dead', 'dead']);
});

test("pause and resume over a handler's own pause wakes its job", async () => {
  const handler = failing(() => new RetryLater({ delayMs: FOUR_HOURS, pauseHandler: true }));
  const inbox = await startInbox({ handlers: { handler } });
  await inbox.send();
  await eventually(async () => (await handlerOf(inbox)).paused);
  handler.failure = undefined;

  for (const action of ['pause', 'resume']) await inbox.api(`/handlers/handler/${action}`, {});
  expect(await inbox.settled()).toMatchObject([{ state: 'done' }]);
});

test.runIf(ON_POSTGRES)("a replay of several steps runs each key's jobs in order", { tags: 'slow' }, async () => {
  const handler = recorder('*', { serialKey: ({ payload }) => String(payload.n % 830) });
  const inbox = await startInbox({ handlers: { handler } });
  await seedEvents(inbox, 2_490);

  for (const state of ['missed', 'done']) {
    handler.events.length = 0;
    const steps = await allSteps(inbox, '/replay', { state, handler: 'handler' });
    await inbox.settled(60_000);

    const byKey = Array.from({ length: 830 }, () => []);
    for (const { payload } of handler.events) byKey[payload.n % 830].push(payload.n);
    expect(steps.map(({ count }) => count)).toEqual([1_000, 1_000, 490]);
    expect(byKey.filter(([a, b, c]) => !(a < b && b < c))).toEqual([]);
  }
  expect(await inbox.api.items('/audit')).toMatchObject(Array(2).fill({ count: 2_490, finished: true }));
});

test('a renamed handler is shown by its new name, and answers to both', async () => {
  const before = await startInbox({ handlers: { old: failing(() => new PermanentError('no')) } });
  await before.send();
  await before.settled();
  await before.api('/handlers/old/pause', {});
  await before.stop();
  const inbox = await startInbox({
    storage: before.storage,
    handlers: { renamed: recorder('*', { formerly: ['old'] }) },
  });
  const [{ id }] = await inbox.api.items('/events?source=portal');

  for (const path of ['/jobs?handler=old', '/jobs?handler=renamed', '/dead?handler=renamed', '/audit?handler=renamed'])
    expect(await inbox.api.items(path)).toMatchObject([{ handler: 'renamed' }]);
  expect((await inbox.api(`/events/${id}`)).body.attempts).toMatchObject([{ handler: 'renamed' }]);
  expect((await inbox.api('/replay', { handler: 'renamed' })).body.handlers).toEqual([
    { name: 'renamed', count: 1, waits: 'paused' },
  ]);
  expect((await inbox.api('/handlers/old/resume', {})).body.handler).toBe('renamed');
  expect(await inbox.settled()).toMatchObject([{ handler: 'renamed', state: 'done' }]);
  expect((await inbox.api('/status')).body.handlers).toMatchObject([{ name: 'renamed' }]);
});
