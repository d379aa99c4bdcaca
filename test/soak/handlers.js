// A flow of four steps, with a join, a moved timer and a partition beside it.
// No table has a unique key, so a doubled write shows as a second row.
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** The events come in sets of this size. The first event of a set is posted, and the first few are its join's parts. */
export const SET_SIZE = 50;
export const PARTS = 4;
export const LIMIT = { max: 40, perMs: 500 };
export const PARTITION_LIMIT = { max: 5, perMs: 250 };
const PARTITIONS = 4;
const DAY_MS = 86_400_000;

function placeOf(key) {
  const n = Number(key.split('-')[1]);
  return { set: Math.floor(n / SET_SIZE), index: n % SET_SIZE };
}

/**
 * Each part also moves its set's timer to tomorrow. The join's handler then moves the timer to now, and no other timer
 * may be left. Two handlers take turns at this, by `parity`, because their jobs commit in different ways.
 */
function takePart(key, parity, schedule) {
  const { set, index } = placeOf(key);
  if (index >= PARTS || index % 2 !== parity) return {};
  schedule('app:quiet', `set-${set}`, { key: set, delayMs: DAY_MS });
  return { group: { kind: 'set', id: set, part: index, of: PARTS } };
}

/** Stands for an outside call, which no rollback undoes. Calls with one `limit` share a rate limit. */
const callOutside = (limit, key, idempotencyKey) =>
  appendFileSync('calls', `${limit} ${key} ${idempotencyKey} ${process.hrtime.bigint() / 1000n}\n`);

const step = (table, options) => ({
  maxAttempts: 100,
  retryDelayMs: () => 100,
  setup: ({ db }) => db.query(`create table if not exists ${table} (key text)`),
  ...options,
});

export const handled = step('handled', {
  on: '*',
  concurrency: 20,
  async handle({ dedupeKey: key }, { db, emit, schedule }) {
    await sleep(2);
    await db.query('insert into handled values ($1)', [key]);
    emit('app:handled', key, takePart(key, 0, schedule));
  },
});

// It only emits, so its commits are shared. With a new key each time, a second commit shows in the next step's table.
export const passed = {
  on: 'app:handled',
  maxAttempts: 100,
  retryDelayMs: () => 100,
  handle: ({ payload }, { emit, schedule }) =>
    emit('app:passed', payload, { key: randomUUID(), ...takePart(payload, 1, schedule) }),
};

export const batched = step('batched', {
  on: 'app:passed',
  async handleBatch(events, { db, emit }) {
    await db.query('insert into batched select unnest($1::text[])', [events.map(({ payload }) => payload)]);
    for (const from of events) {
      const key = from.payload;
      if (placeOf(key).index === 0) emit('app:batched', key, { key, from, delayMs: 100 });
    }
  },
});

export const posted = step('posted', {
  on: 'app:batched',
  rateLimit: LIMIT,
  async handle({ payload: key }, { db, idempotencyKey }) {
    callOutside('posted', key, idempotencyKey);
    await db.query('insert into posted values ($1)', [key]);
  },
});

// A part that commits twice makes the event `changed`, and so doubles these rows.
export const joined = step('joined', {
  on: ['app:set.complete', 'app:set.changed'],
  async handle({ payload: { groupId } }, { db, parts, schedule }) {
    for await (const { payload } of parts()) await db.query('insert into joined values ($1)', [payload]);
    schedule('app:quiet', `set-${groupId}`, { key: groupId, delayMs: 100 });
  },
});

export const rung = step('rung', {
  on: 'app:quiet',
  handle: ({ payload }, { db }) => db.query('insert into rung values ($1)', [payload]),
});

const partitionOf = ({ payload }) => `partition-${placeOf(payload).set % PARTITIONS}`;

export const partitioned = step('partitioned', {
  on: 'app:batched',
  partition: { key: partitionOf, concurrency: 2, rateLimit: PARTITION_LIMIT },
  async handle(event, { db, idempotencyKey }) {
    callOutside(partitionOf(event), event.payload, idempotencyKey);
    await db.query('insert into partitioned values ($1)', [event.payload]);
  },
});
