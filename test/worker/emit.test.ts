import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { createInbox } from 'webhook-inbox';
import { checkHandlerList } from '../../src/handlers/check.js';
import { recorder, startInbox } from '../support/inbox.js';
import { KEYS } from '../support/sender.js';
import { migratedStorage, ON_POSTGRES } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const emitting = (handle, options) => ({
  on: 'portal:*',
  retryDelayMs: () => 0,
  handle: (event, ctx) => handle(ctx, event),
  ...options,
});

test('emitted events commit with their job, in order, reach app:* but not *, and are not made again by a replay', async () => {
  let amount = 5;
  const save = emitting(({ emit, attempt }) => {
    const row = { n: 0, attempt };
    for (row.n of [1, 2, 3]) emit('app:row', row, { key: row.n });
    emit('app:total', { amount });
    if (attempt === 1 && amount === 5) throw new Error('again');
  });
  const [rows, all] = [recorder('app:*', { concurrency: 1 }), recorder('*')];
  const inbox = await startInbox({ handlers: { save, rows, all } });
  await inbox.send();
  await inbox.settled();

  expect(all.events).toHaveLength(1);
  expect(rows.events).toMatchObject([
    ...[1, 2, 3].map((n) => ({ source: 'app', type: 'app:row', dedupeKey: `row:${n}`, payload: { n, attempt: 2 } })),
    { type: 'app:total', payload: { amount: 5 }, parentId: all.events[0].id },
  ]);

  amount = 6;
  await inbox.api('/replay', { state: 'done', handler: 'save' });
  await inbox.settled();
  expect(rows.events).toHaveLength(4);
  expect(await inbox.api.items('/held')).toMatchObject(Array(4).fill({ source: 'app', reason: 'conflict' }));
});

test('a timer waits as no backlog, holds no serial key, and then runs', async () => {
  const set = emitting(({ emit }) => {
    emit('app:remind', 'later', { key: 'later', delayMs: 1_500 });
    emit('app:remind', 'now', { key: 'now', delayMs: -5 });
  });
  const remind = recorder('app:remind', { serialKey: () => 'one' });
  const inbox = await startInbox({ handlers: { set, remind } });
  const sentAt = Date.now();
  await inbox.send();

  await eventually(() => remind.events.length > 0);
  expect(
    await inbox.sql('select from webhook_inbox.jobs where not_before is not null and serial_key is null'),
  ).toHaveLength(1);
  await inbox.settled();
  expect(remind.events.map(({ payload }) => payload)).toEqual(['now', 'later']);
  expect(Date.now() - sentAt).toBeGreaterThanOrEqual(1_500);
});

test('a mistaken emit fails its job permanently, and the error names the handler and the fix', async () => {
  const circle = {};
  circle.self = circle;
  const mistakes = {
    type: [(emit) => emit('invoice.saved', {}), /Cannot emit "invoice.saved".*"app:"/],
    bigint: [(emit) => emit('app:a', { total: 1n }), /"total" is a BigInt/],
    nan: [(emit) => emit('app:a', { total: Number.NaN }), /"total" is NaN/],
    map: [(emit) => emit('app:a', { rows: new Map() }), /"rows" is a Map/],
    date: [(emit) => emit('app:a', { due: new Date('soon') }), /"due" is not valid/],
    hole: [(emit) => emit('app:a', [undefined]), /"0" is undefined/],
    nothing: [(emit) => emit('app:a'), /it is undefined/],
    circle: [(emit) => emit('app:a', circle), /circular/],
    large: [(emit) => emit('app:a', 'x'.repeat(2_000)), /limit of 1000 bytes/],
    key: [(emit) => emit('app:a', {}, { key: {} }), /needs a key/],
    second: [(emit) => [1, 2].map((n) => emit('app:a', n)), /A second app:a.*needs a key/],
    delay: [(emit) => emit('app:a', {}, { delayMs: '3d' }), /delayMs/],
  };
  const handlers = Object.entries(mistakes).map(([name, [misstep]]) => emitting(({ emit }) => misstep(emit), { name }));
  const inbox = await startInbox({ handlers, maxBodyBytes: 1_000 });
  await inbox.send();

  const jobs = await inbox.settled();
  expect(jobs).toHaveLength(handlers.length);
  for (const { handler, state, attempts, message } of jobs) {
    expect({ state, attempts }).toEqual({ state: 'dead', attempts: 1 });
    expect(message).toContain(`"${handler}"`);
    expect(message).toMatch(mistakes[handler][1]);
  }
  expect(await inbox.api.items('/events?source=app')).toEqual([]);
  expect(() => checkHandlerList({ a: recorder('app:invoice saved') })).toThrow('cannot be emitted');
});

test.runIf(ON_POSTGRES)(
  'a chain of over 100 emits fails its last job permanently, unless the chain has a delay',
  async () => {
    const step = (type, delayMs) => ({
      on: ['portal:*', type],
      handle({ payload }, { emit }) {
        const n = (payload.n ?? 0) + 1;
        if (n <= 120) emit(type, { n }, { delayMs: n === 60 ? delayMs : undefined });
      },
    });
    const inbox = await startInbox({ handlers: { loop: step('app:loop'), paced: step('app:paced', 1) } });
    await inbox.send();

    const jobs = await inbox.settled();
    expect(jobs.filter(({ type }) => type === 'app:loop')).toHaveLength(100);
    expect(jobs.filter(({ type }) => type === 'app:paced')).toHaveLength(120);
    expect(jobs.filter(({ state }) => state === 'dead')).toMatchObject([
      { handler: 'loop', message: expect.stringContaining('End the loop') },
    ]);
  },
);

test.runIf(ON_POSTGRES)('many statements of emits keep their order through a serial key', async () => {
  const numbers = Array.from({ length: 2_300 }, (_, n) => n);
  const fan = emitting(({ emit }) => numbers.map((n) => emit('app:row', n, { key: n })));
  const rows = recorder('app:row', { serialKey: ({ payload }) => payload % 50 });
  const inbox = await startInbox({ handlers: { fan, rows } });
  // The counter in the ids starts again within these.
  await inbox.sql(`select setval('webhook_inbox.id_counter', 999500)`);
  await inbox.send();

  await inbox.settled(60_000);
  const byKey = (list) => list.toSorted((a, b) => (a % 50) - (b % 50));
  expect(byKey(rows.events.map(({ payload }) => payload))).toEqual(byKey(numbers));
});

test.runIf(ON_POSTGRES)("inbox.emit stores an event once, and with db commits with the app's transaction", async () => {
  const storage = await migratedStorage();
  const paid = recorder('app:paid');
  const inbox = createInbox({ ...storage, keys: KEYS, handlers: { paid }, logLevel: 'silent' });
  const db = new pg.Client({ connectionString: storage.databaseUrl, types: { getTypeParser: () => String } });
  await expect(inbox.emit('app:paid', 0, { key: 0 })).rejects.toThrow('after start()');
  await Promise.all([inbox.start(), db.connect()]);
  onTestFinished(() => Promise.all([inbox.stop(), db.end()]));

  await expect(inbox.emit('app:paid', 1)).rejects.toThrow('needs a key');
  const first = await inbox.emit('app:paid', 'alone', { key: 1 });
  expect(await inbox.emit('app:paid', 'alone', { key: 1 })).toEqual({ status: 'duplicate', eventId: first.eventId });
  for (const end of ['rollback', 'commit']) {
    await db.query('begin');
    await inbox.emit('app:paid', end, { key: end, db });
    // Later than workers look back by themselves.
    await db.query('select pg_sleep(0.6)');
    await db.query(end);
  }
  await eventually(() => paid.events.length === 2);
  expect(paid.events.map(({ payload }) => payload)).toEqual(['alone', 'commit']);
});
