import { expect, test } from 'vitest';
import { RetryLater } from 'webhook-inbox';
import { checkHandlerList } from '../../src/handlers/check.js';
import { effectsOf, gate, recorder, sendBacklog, startInbox, withEffects } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const write = (db, events) =>
  db.query('insert into effects select unnest($1::text[])', [events.map(({ payload }) => payload.n)]);

test('one bad event among 700 fails permanently, and the other events are written once', { tags: 'slow' }, async () => {
  const sizes = [];
  const errors = [];
  const save = withEffects({
    batchSize: 700,
    maxAttempts: 2,
    retryDelayMs: () => 0,
    onError: (error, { event, attempt, outcome }) => errors.push([error.message, event.payload.n, attempt, outcome]),
    async handleBatch(events, { db }) {
      sizes.push(events.length);
      await write(db, events);
      if (events.some(({ payload }) => payload.n === 333)) throw new Error('bad');
    },
  });
  const inbox = await startInbox({ handlers: { save } });
  await sendBacklog(inbox, 'save', 700);

  const jobs = await inbox.settled(60_000);
  expect(jobs.filter(({ state }) => state === 'dead')).toMatchObject([{ attempts: 2 }]);
  expect(jobs.filter(({ state, attempts }) => state === 'done' && attempts === 1)).toHaveLength(699);
  expect(await inbox.sql('select count(*)::int as rows, count(distinct note)::int as notes from effects')).toEqual([
    { rows: 699, notes: 699 },
  ]);
  expect(sizes[0]).toBe(700);
  expect(sizes.length).toBeLessThan(100);
  expect(errors).toEqual([
    ['bad', 333, 1, 'failed'],
    ['bad', 333, 2, 'dead'],
  ]);
});

test.runIf(ON_POSTGRES)('while every call fails, splitting batches costs about one call for each job', async () => {
  let calls = 0;
  const handleBatch = async () => {
    calls++;
    throw new Error('down');
  };
  const inbox = await startInbox({ handlers: { save: { on: '*', maxAttempts: 1, handleBatch } } });
  await sendBacklog(inbox, 'save', 400);

  expect((await inbox.settled()).filter(({ attempts }) => attempts === 1)).toHaveLength(400);
  expect(calls).toBeLessThan(440);
});

test('a lone job is not kept waiting, RetryLater puts off all, and keys and emits are per event', async () => {
  const calls = [];
  const keys = new Set();
  const handleBatch = (events, { emit, idempotencyKeyOf }) => {
    calls.push(events.length);
    for (const from of events) emit('app:saved', from.id, { key: from.id, from });
    for (const event of events) keys.add(idempotencyKeyOf(event));
    if (calls.length === 2) throw new RetryLater({ delayMs: 50 });
  };
  const saved = recorder('app:saved');
  const keyless = { on: 'portal:generation', handleBatch: ([from], { emit }) => emit('app:saved', 1, { from }) };
  const orphan = { on: 'portal:generation', handleBatch: (_events, { emit }) => emit('app:saved', 1, { key: 1 }) };
  const inbox = await startInbox({
    handlers: { flaky: { on: 'portal:extraction', handleBatch }, saved, keyless, orphan },
  });
  await inbox.send({ eventId: 'fixed' });
  await inbox.settled();
  await sendBacklog(inbox, 'flaky', 5);
  await inbox.send({ downloadUrl: 'https://example.com' });

  const jobs = await inbox.settled();
  expect(calls.slice(0, 2)).toEqual([1, 5]);
  expect(jobs.filter(({ handler }) => handler === 'flaky')).toMatchObject(
    Array(6).fill({ state: 'done', attempts: 1 }),
  );
  expect(saved.events.filter(({ payload, parentId }) => payload === parentId)).toHaveLength(6);
  // The key that `handle` gets for this event and name.
  expect([keys.size, [...keys][0]]).toEqual([6, '25d23315-b151-59fd-aa85-469c0082bffb']);
  expect(
    jobs
      .filter(({ state }) => state === 'dead')
      .map(({ message }) => message)
      .sort(),
  ).toEqual([
    expect.stringMatching(/"keyless".*needs a key/),
    expect.stringMatching(/"orphan".*from must be one of the batch's events/),
  ]);
});

test.runIf(ON_POSTGRES)('a batch has one job of each serial key, and a call that times out is split', async () => {
  const done = { 0: [], 1: [], 2: [] };
  let calls = 0;
  const handleBatch = (events) => {
    expect(new Set(events.map(({ payload }) => payload.account)).size).toBe(events.length);
    if (calls++ === 0) return gate().opened;
    for (const { id, payload } of events) done[payload.account].push(id);
  };
  const save = { on: '*', serialKey: ({ payload }) => payload.account, timeoutMs: 300, handleBatch };
  const inbox = await startInbox({ handlers: { save } });
  await sendBacklog(inbox, 'save', 30, (n) => ({ account: n % 3 }));

  expect(await inbox.settled()).toMatchObject(Array(30).fill({ state: 'done', attempts: 1 }));
  for (const ids of Object.values(done)) expect(ids).toEqual(ids.toSorted());
});

test.runIf(ON_POSTGRES)(
  'when one job of a running batch is cancelled, none commits, and the rest run again',
  async () => {
    const { open, opened } = gate();
    const calls = [];
    const handleBatch = async (events, { db }) => {
      await write(db, events);
      calls.push(events);
      await opened;
    };
    const inbox = await startInbox({ handlers: { save: withEffects({ handleBatch }) } });
    await sendBacklog(inbox, 'save', 3);
    const [events] = await eventually(() => calls.length === 1 && calls);
    await inbox.api('/cancel', { id: events.find(({ payload }) => payload.n === 1).id });
    open();

    await inbox.settled();
    expect(await effectsOf(inbox)).toEqual(['0', '2']);
    expect(calls.map(({ length }) => length)).toEqual([3, 2]);
  },
);

test('mistaken batch and rate options stop the start, and name the handler', () => {
  const check = (options) => () => checkHandlerList({ save: recorder('*', options) });
  expect(check({ handleBatch() {} })).toThrow(/handlers\[save\].*handle cannot go together with handleBatch/s);
  expect(check({ batchSize: 5 })).toThrow('batchSize works only with handleBatch');
  for (const rateLimit of [5, { max: 0, perMs: 1 }, { max: 5, per: 1_000 }])
    expect(check({ rateLimit })).toThrow('rateLimit must be { max, perMs }');
});
