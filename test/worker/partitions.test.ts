import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { checkHandlerList } from '../../src/handlers/check.ts';
import { gate, sendBacklog, startInbox } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const key = ({ payload }) => payload.customer;
const partitioned = (limits, handle, options) => ({
  h: { on: '*', partition: { key, ...limits }, handle, ...options },
});

/** One replica, or two where the database allows it. */
async function startReplicas(handlers) {
  const inbox = await startInbox({ handlers });
  if (ON_POSTGRES) await startInbox({ handlers, storage: inbox.storage });
  return inbox;
}

/** Each call waits until the test ends it. */
function heldCalls() {
  const calls = [];
  function handle({ payload }) {
    const { open, opened } = gate();
    calls.push({ ...payload, end: open });
    return opened;
  }
  return { calls, handle, started: (count) => eventually(() => calls.length >= count) };
}

test("a quiet key's job starts within one round, however long another key's backlog is", async () => {
  const { calls, handle, started } = heldCalls();
  const inbox = await startInbox({ handlers: partitioned({}, handle, { concurrency: 1 }) });
  await sendBacklog(inbox, 'h', 30, () => ({ customer: 'flood' }));
  await started(1);
  await inbox.send({ customer: 'quiet' });
  await eventually(async () => (await inbox.sql(`select from webhook_inbox.jobs where state = 'front'`)).length === 2);
  for (const n of [0, 1]) {
    // A worker fetches jobs ahead only for calls that are quicker than this.
    await sleep(110);
    calls[n].end();
    await started(n + 2);
  }
  expect(calls.map(({ customer }) => customer)).toEqual(['flood', 'flood', 'quiet']);
});

test("each key's concurrency is reached and never exceeded, across replicas", async () => {
  const [running, most] = [{}, {}];
  const allStarted = gate();
  async function handle({ payload: { customer } }) {
    running[customer] = (running[customer] ?? 0) + 1;
    most[customer] = Math.max(most[customer] ?? 0, running[customer]);
    if (Object.values(running).reduce((a, b) => a + b) === 6) allStarted.open();
    await allStarted.opened;
    await sleep(3);
    running[customer]--;
  }
  const inbox = await startReplicas(partitioned({ concurrency: 2 }, handle));
  await sendBacklog(inbox, 'h', 90, (n) => ({ customer: n % 3 }));
  expect((await inbox.settled()).filter(({ state, attempts }) => state === 'done' && attempts === 1)).toHaveLength(90);
  expect(most).toEqual({ 0: 2, 1: 2, 2: 2 });
});

test("each key's rate limit holds across replicas, and its rows go when they expire", { tags: 'slow' }, async () => {
  const starts = { a: [], b: [] };
  const handlers = partitioned({ rateLimit: { max: 3, perMs: 300 } }, ({ payload }) =>
    starts[payload.customer].push(performance.now()),
  );
  const inbox = await startReplicas(handlers);
  await sendBacklog(inbox, 'h', 30, (n) => ({ customer: n % 2 ? 'a' : 'b' }));
  await inbox.settled();
  for (const times of Object.values(starts)) {
    expect(times).toHaveLength(15);
    expect(Math.min(...times.slice(3).map((time, n) => time - times[n]))).toBeGreaterThanOrEqual(300);
  }
  await eventually(async () => (await inbox.sql('select from webhook_inbox.partition_permits')).length === 0);
});

test('keys that have used up their rate limit delay no other key, and a new limit applies at once', async () => {
  const seen = [];
  const handle = ({ payload }) => seen.push(payload.customer);
  const first = await startInbox({
    handlers: partitioned({ rateLimit: { max: 1, perMs: 3_600_000 } }, handle, { concurrency: 2 }),
  });
  await sendBacklog(first, 'h', 60, (n) => ({ customer: n % 20 }));
  await first.send({ customer: 'quiet' });
  await eventually(async () => (await first.api.items('/jobs?state=done')).length >= 21);
  expect({ calls: seen.length, keys: new Set(seen).size }).toEqual({ calls: 21, keys: 21 });
  await first.stop();

  const inbox = await startInbox({
    storage: first.storage,
    handlers: partitioned({ rateLimit: { max: 5, perMs: 3_600_000 } }, handle),
  });
  expect(await inbox.settled()).toHaveLength(61);
});

test.runIf(ON_POSTGRES)('a job that was claimed but not started uses none of the rate limit', async () => {
  const seen = [];
  const handlers = partitioned({ rateLimit: { max: 1, perMs: 3_600_000 } }, ({ payload }) =>
    seen.push(payload.customer),
  );
  const first = await startInbox({ handlers, shutdownSeconds: 5 });
  const blocker = await connect(first.storage.databaseUrl);
  await blocker.query('begin; lock table webhook_inbox.partition_permits in share mode');
  await first.send({ customer: 'a' });
  await eventually(
    async () =>
      (
        await first.sql(
          `select from pg_stat_activity where datname = current_database() and wait_event = 'relation' and query like '%claim_partitioned%'`,
        )
      ).length,
  );
  const stopped = first.stop();
  await blocker.query('rollback');
  await stopped;
  expect(seen).toEqual([]);

  await (await startInbox({ handlers, storage: first.storage })).settled();
  expect(seen).toEqual(['a']);
});

test('a job that waits for a retry holds no slot, and its retry keeps the limit', async () => {
  const { calls, handle: hold, started } = heldCalls();
  const handle = (event, { attempt }) => (event.payload.n === 0 && attempt === 1 ? JSON.parse('') : hold(event));
  const inbox = await startInbox({ handlers: partitioned({ concurrency: 1 }, handle, { retryDelayMs: () => 60_000 }) });
  for (const n of [0, 1]) await inbox.send({ customer: 'a', n });
  await started(1);
  await inbox.api('/retry', { handler: 'h' });
  await eventually(async () => (await inbox.sql(`select from webhook_inbox.jobs where state = 'front'`)).length === 1);
  await inbox.send({ customer: 'b', n: 2 });
  await started(2);
  calls[0].end();
  await started(3);
  expect(calls.map(({ n }) => n)).toEqual([1, 2, 0]);
});

test('a cancelled call keeps its slot until it has ended, and cancelling a waiting job frees its turn', async () => {
  const { calls, handle, started } = heldCalls();
  const inbox = await startInbox({ handlers: partitioned({ concurrency: 1 }, handle) });
  for (const n of [0, 1, 2]) await inbox.send({ customer: 'a', n });
  await started(1);
  await eventually(async () => (await inbox.sql(`select from webhook_inbox.jobs where state = 'behind'`)).length === 1);
  for (const { eventId } of (await inbox.api.items('/jobs')).slice(1)) await inbox.api('/cancel', { id: eventId });
  await inbox.send({ customer: 'b', n: 3 });
  await started(2);
  calls[0].end();
  await started(3);
  expect(calls.map(({ n }) => n)).toEqual([0, 3, 2]);
});

test("a suspect waits for its key's limits too", async () => {
  const seen = [];
  const inbox = await startInbox({
    handlers: partitioned({ rateLimit: { max: 1, perMs: 3_600_000 } }, ({ payload }) => seen.push(payload.n)),
  });
  await inbox.send({ customer: 'a', n: 0 });
  await inbox.settled();
  await inbox.send({ customer: 'a', n: 1 });
  const isPutOff = async (state) =>
    (await inbox.sql(`select from webhook_inbox.jobs where state::text = $1 and due_at > now()`, [state])).length;
  await eventually(() => isPutOff('front'));
  await inbox.sql(
    `update webhook_inbox.jobs set state = 'suspect', crashes = 2, partition_key = serial_key, serial_key = null, due_at = now()`,
  );
  await eventually(() => isPutOff('suspect'));
  expect(seen).toEqual([0]);
  await inbox.sql('delete from webhook_inbox.partition_permits');
  await inbox.api('/retry', { handler: 'h' });
  await inbox.settled();
  expect(seen).toEqual([0, 1]);
});

test('after partition is removed, the waiting jobs of one key run side by side', async () => {
  const before = heldCalls();
  const first = await startInbox({ handlers: partitioned({ concurrency: 1 }, before.handle) });
  await sendBacklog(first, 'h', 5, () => ({ customer: 'a' }));
  await before.started(1);
  await first.stop();
  const { calls, handle, started } = heldCalls();
  await startInbox({ storage: first.storage, handlers: { h: { on: '*', handle } } });
  await started(5);
  expect(calls.map(({ n }) => n).sort()).toEqual([0, 1, 2, 3, 4]);
});

test('a waiting job of a type that the handler has dropped does not block its partition', async () => {
  const before = heldCalls();
  const first = await startInbox({ handlers: partitioned({ concurrency: 1 }, before.handle) });
  for (const n of [0, 1]) await first.send({ customer: 'a', n });
  await eventually(
    async () => before.calls.length && (await first.sql(`select from webhook_inbox.jobs where state = 'front'`)).length,
  );
  await first.stop();
  const { calls, handle, started } = heldCalls();
  const inbox = await startInbox({
    storage: first.storage,
    handlers: partitioned({ concurrency: 1 }, handle, { on: 'portal:generation' }),
  });
  await inbox.send({ customer: 'a', n: 2, downloadUrl: 'https://example.com' });
  await started(1);
  expect(calls).toMatchObject([{ n: 2 }]);
});

test('a key function that throws fails only that job, and jobs without a key have no limit', async () => {
  const { handle, started } = heldCalls();
  const partition = { key: ({ payload }) => (payload.n === 0 ? {} : undefined), concurrency: 1 };
  const inbox = await startInbox({ handlers: { h: { on: '*', partition, handle } } });
  for (const n of [0, 1, 2]) await inbox.send({ n });
  await started(2);
  await eventually(async () =>
    (await inbox.api.items('/jobs?state=dead'))[0]?.message.startsWith('partition.key must return'),
  );
});

test.each([
  [{ partition: { key }, serialKey: key }, 'partition cannot go together with serialKey'],
  [{ partition: { key }, handle: undefined, handleBatch() {} }, 'partition cannot go together with handleBatch'],
  [{ partition: key }, 'partition must be { key, concurrency, rateLimit }'],
  [{ partition: { key, concurency: 2 } }, '"concurency" is not a field of partition. Did you mean "concurrency"?'],
  [{ partition: { key: 'customerId' } }, 'partition.key must be a function'],
  [{ partition: { key, rateLimit: 5 } }, 'partition.rateLimit must be { max, perMs }'],
])('a wrong partition stops the start (%#)', (fields, message) => {
  expect(() => checkHandlerList({ h: { on: '*', handle() {}, ...fields } })).toThrow(message);
});
