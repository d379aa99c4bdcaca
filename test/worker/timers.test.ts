import { describe, expect, test } from 'vitest';
import { scheduleEvent, unscheduleEvent } from '../../src/store/events/timers.ts';
import { gate, recorder, startInbox, withEffects, writeEffect } from '../support/inbox.js';
import { connect, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const HOUR = 3_600_000;

/** Each delivery lists the calls to make, as `[key, n]` for schedule and `[key]` for unschedule. */
const mover = (options) =>
  withEffects({
    on: 'portal:*',
    async handle({ payload: { calls, writes, delayMs = HOUR } }, { db, schedule, unschedule }) {
      if (writes) await writeEffect(db);
      for (const [key, n] of calls) {
        if (n === undefined) unschedule('app:quiet', key);
        else schedule('app:quiet', { key, n }, { key, delayMs });
      }
    },
    ...options,
  });

const idle = (inbox) =>
  eventually(
    async () =>
      (await inbox.sql(`select from webhook_inbox.jobs where state <> 'dead' and (not_before > now()) is not true`))
        .length === 0,
  );
async function call(inbox, calls, fields) {
  await inbox.send({ calls, ...fields });
  await idle(inbox);
}
/** The payloads of the timers that wait, as `key:n`. */
const waiting = async (inbox) =>
  (
    await inbox.sql(
      `select convert_from(body, 'utf8')::json as payload from webhook_inbox.jobs join webhook_inbox.events on id = event_id where source = 'app'`,
    )
  )
    .map(({ payload }) => `${payload.key}:${payload.n}`)
    .sort();

test.each([{ writes: false }, { writes: true }])(
  'the last call for a key decides its one timer (%j)',
  async (fields) => {
    const inbox = await startInbox({ handlers: { mover: mover(), quiet: recorder('app:quiet') } });
    await call(inbox, [['a', 1], ['b', 1], ['c', 1], ['a', 2], ['d', 1], ['d'], ['never']], fields);
    expect(await waiting(inbox)).toEqual(['a:2', 'b:1', 'c:1']);
    await call(inbox, [['a', 3], ['b'], ['c'], ['c', 2]], fields);
    expect(await waiting(inbox)).toEqual(['a:3', 'c:2']);
    expect(await inbox.api.items('/held')).toEqual([]);
  },
);

test('a timer that is due is not replaced, and its key can be used again under another idempotency key', async () => {
  const keys = [];
  const quiet = {
    on: 'app:quiet',
    handle: ({ payload }, { idempotencyKey }) => keys.push([payload.n, idempotencyKey]),
  };
  const inbox = await startInbox({ handlers: { mover: mover(), quiet } });
  await inbox.api('/handlers/quiet/pause', {});
  for (const [index, calls] of [[['a', 1]], [['a', 2]], [['a']]].entries()) {
    await inbox.send({ calls, delayMs: -5 });
    await eventually(async () => (await inbox.api.items('/jobs?handler=mover&state=done')).length > index);
  }
  await inbox.api('/handlers/quiet/resume', {});
  await inbox.settled();
  expect(keys.map(([n]) => n)).toEqual([1, 2]);
  expect(keys[0][1]).not.toBe(keys[1][1]);
});

test('a replay moves no timer and makes no conflict, but the replay of a dead job does schedule', async () => {
  let isBroken = false;
  const { handle } = mover();
  const breakable = mover({
    maxAttempts: 1,
    handle: (...given) => handle(...given).then(() => isBroken && JSON.parse('')),
  });
  const inbox = await startInbox({ handlers: { mover: breakable, quiet: recorder('app:quiet') } });
  await call(inbox, [['a', 1], ['b']]);
  await call(
    inbox,
    [
      ['a', 2],
      ['b', 2],
    ],
    { writes: true },
  );
  const before = await inbox.api.items('/events?source=app');

  expect((await inbox.api('/replay', { state: 'done', handler: 'mover' })).body.count).toBe(2);
  await idle(inbox);
  expect(await inbox.api.items('/events?source=app')).toEqual(before);

  isBroken = true;
  await call(inbox, [['a', 3]]);
  expect(await waiting(inbox)).toEqual(['a:2', 'b:2']);
  isBroken = false;
  await inbox.api('/replay', { handler: 'mover' });
  await idle(inbox);
  expect(await waiting(inbox)).toEqual(['a:3', 'b:2']);
});

test("in a batch, a replayed job's call does not hide the call of a job that was never done", async () => {
  let isBroken = true;
  function handleBatch(events, { schedule }) {
    for (const from of events) {
      if (isBroken && from.payload.n === 1) throw new Error('no');
      schedule('app:quiet', { key: 'a', n: from.payload.n }, { key: 'a', delayMs: HOUR, from });
    }
  }
  const handlers = { mover: { on: 'portal:*', maxAttempts: 1, handleBatch }, quiet: recorder('app:quiet') };
  const inbox = await startInbox({ handlers });
  for (const n of [1, 2]) await call(inbox, [], { n });
  isBroken = false;
  await inbox.api('/handlers/mover/pause', {});
  for (const state of ['done', 'dead']) await inbox.api('/replay', { handler: 'mover', state });
  await inbox.api('/handlers/mover/resume', {});
  await idle(inbox);
  expect(await waiting(inbox)).toEqual(['a:1']);
});

test('no action runs a timer that was replaced or called off', async () => {
  const quiet = recorder('app:quiet');
  const inbox = await startInbox({ handlers: { mover: mover(), quiet } });
  await call(inbox, [['cancelled', 1]]);
  await inbox.api('/cancel', { handler: 'quiet', state: 'scheduled' });
  await call(inbox, [
    ['replaced', 1],
    ['removed', 1],
  ]);
  await call(inbox, [['replaced', 2], ['removed'], ['cancelled']]);

  for (const state of ['missed', 'cancelled', 'done', 'dead'])
    await inbox.api('/replay', { handler: 'quiet', state, force: true });
  await inbox.api('/retry', { handler: 'quiet', state: 'scheduled' });
  await inbox.settled();
  expect(quiet.events.map(({ payload }) => payload)).toEqual([{ key: 'replaced', n: 2 }]);
});

test('a timer that an operator ran early has fired, and keeps its body', async () => {
  const inbox = await startInbox({ handlers: { mover: mover(), quiet: recorder('app:quiet') } });
  await call(inbox, [['a', 1]]);
  await inbox.api('/retry', { handler: 'quiet', state: 'scheduled' });
  await call(inbox, [['a', 2]]);
  expect(await inbox.api.items('/events?source=app')).toMatchObject([
    { erasedBy: null, jobs: [{ state: 'scheduled' }] },
    { erasedBy: null, jobs: [{ state: 'done' }] },
  ]);
});

test('a batch moves more timers than one statement carries', { tags: 'slow' }, async () => {
  const handleBatch = (events, { schedule, unschedule }) => {
    for (const from of events) {
      for (let key = 0; key < 2_500; key++) {
        if (from.payload.n === 2 && key > 0) unschedule('app:quiet', key, { from });
        else schedule('app:quiet', { key, n: from.payload.n }, { key, delayMs: HOUR, from });
      }
    }
  };
  const inbox = await startInbox({
    handlers: { mover: { on: 'portal:*', handleBatch }, quiet: recorder('app:quiet') },
  });
  await call(inbox, [], { n: 1 });
  expect(await waiting(inbox)).toHaveLength(2_500);
  await call(inbox, [], { n: 2 });
  expect(await waiting(inbox)).toEqual(['0:2']);
  expect(await inbox.sql('select count(*)::int from webhook_inbox.timers')).toEqual([{ count: 1 }]);
});

test('a mistake fails the job at once, with the fix', async () => {
  const mistakes = {
    'either delayMs or at, but not both': ({ schedule }) =>
      schedule('app:x', 1, { key: 1, delayMs: 1, at: new Date() }),
    'needs either delayMs or at': ({ schedule }) => schedule('app:x', 1, { key: 1 }),
    'or a time with its zone': ({ schedule }) => schedule('app:x', 1, { key: 1, at: '2030-05-01 09:00' }),
    'must be a Date': ({ schedule }) => schedule('app:x', 1, { key: 1, at: new Date('soon') }),
    'The timer app:x needs a key': ({ schedule }) => schedule('app:x', 1, { delayMs: 1 }),
    'Cannot unschedule "x"': ({ unschedule }) => unschedule('x', 1),
    'Use schedule()': ({ emit }) => emit('app:x', 1, { at: new Date() }),
    'refs of app:x must be a list': ({ emit }) => emit('app:x', 1, { refs: 'a.pdf' }),
  };
  const handle = ({ payload }, context) => mistakes[payload.expected](context);
  const inbox = await startInbox({ handlers: { h: { on: '*', handle } } });
  for (const expected in mistakes) await inbox.send({ expected });
  expect(await inbox.settled()).toMatchObject(
    Object.keys(mistakes).map((text) => ({ state: 'dead', attempts: 1, message: expect.stringContaining(text) })),
  );
});

describe.runIf(ON_POSTGRES)('two transactions at once', () => {
  const timer = (n) => ({ type: 'app:quiet', key: 'a', payload: { key: 'a', n }, delayMs: HOUR });
  const CALLS = {
    schedule: (sql, n) => scheduleEvent(sql, timer(n)),
    unschedule: (sql) => unscheduleEvent(sql, timer()),
  };

  test.each([
    ['schedule', 'schedule', ['a:2']],
    ['schedule', 'unschedule', []],
    ['unschedule', 'schedule', ['a:2']],
  ])('after %s and %s of a new key, the later commit has won', async (first, second, expected) => {
    const inbox = await startInbox({ handlers: { quiet: recorder('app:quiet') } });
    const [one, other] = [await connect(inbox.storage.databaseUrl), await connect(inbox.storage.databaseUrl)];
    await one.query('begin');
    await CALLS[first](one, 1);
    const later = CALLS[second](other, 2);
    await eventually(() => inbox.waitingFor('transactionid'));
    await one.query('commit');
    await later;
    expect(await waiting(inbox)).toEqual(expected);
  });

  test('a replay of missed events gives no job to a timer that is being called off', async () => {
    const first = await startInbox();
    const app = await connect(first.storage.databaseUrl);
    await CALLS.schedule(app, 1);
    const inbox = await startInbox({ storage: first.storage, handlers: { quiet: recorder('app:quiet') } });
    await app.query('begin');
    await CALLS.unschedule(app);
    const replay = inbox.api('/replay', { handler: 'quiet', state: 'missed' });
    // The replay has the only connection of `inbox` for such queries.
    await eventually(() => first.waitingFor('transactionid'));
    await app.query('commit');
    expect((await replay).body.count).toBe(0);
    expect(await inbox.sql('select from webhook_inbox.jobs')).toEqual([]);
  });

  test("calls that wait for an app's open transaction leave intake its connections, and then succeed", async () => {
    const inbox = await startInbox({ handlers: { quiet: recorder('app:quiet') } });
    const app = await connect(inbox.storage.databaseUrl);
    await app.query('begin');
    await CALLS.schedule(app, 1);
    let answered = 0;
    const calls = Array.from({ length: 9 }, () => inbox.api('/schedule', timer(2)).finally(() => answered++));
    await eventually(() => inbox.waitingFor('transactionid'));
    expect({ status: (await inbox.send()).status, answered }).toEqual({ status: 200, answered: 0 });
    await app.query('commit');
    expect((await Promise.all(calls)).map(({ status }) => status)).toEqual(Array(9).fill(200));
    expect(await waiting(inbox)).toEqual(['a:2']);
  });

  test('a job that is cancelled while it runs moves no timer', async () => {
    const [started, release] = [gate(), gate()];
    async function handle(_event, { unschedule }) {
      unschedule('app:quiet', 'a');
      started.open();
      await release.opened;
    }
    const inbox = await startInbox({ handlers: { h: { on: '*', handle }, quiet: recorder('app:quiet') } });
    await CALLS.schedule(await connect(inbox.storage.databaseUrl), 1);
    await inbox.send();
    await started.opened;
    await inbox.api('/cancel', { handler: 'h', state: 'running' });
    release.open();
    await eventually(() => inbox.logs.some(({ msg }) => msg.startsWith('attempt stopped')));
    expect(await waiting(inbox)).toEqual(['a:1']);
  });
});
