// A flow of four steps. No table has a unique key, so a doubled write shows as a second row.
import { randomUUID } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const POSTED_EVERY = 50;
export const LIMIT = { max: 40, perMs: 500 };

const step = (table, options) => ({
  maxAttempts: 100,
  retryDelayMs: () => 100,
  setup: ({ db }) => db.query(`create table if not exists ${table} (key text)`),
  ...options,
});

export const handled = step('handled', {
  on: '*',
  concurrency: 20,
  async handle({ dedupeKey: key }, { db, emit }) {
    await sleep(2);
    await db.query('insert into handled values ($1)', [key]);
    emit('app:handled', key);
  },
});

// It only emits, so its commits are shared. With a new key each time, a second commit shows in the next step's table.
export const passed = {
  on: 'app:handled',
  maxAttempts: 100,
  retryDelayMs: () => 100,
  handle: ({ payload }, { emit }) => emit('app:passed', payload, { key: randomUUID() }),
};

export const batched = step('batched', {
  on: 'app:passed',
  async handleBatch(events, { db, emit }) {
    await db.query('insert into batched select unnest($1::text[])', [events.map(({ payload }) => payload)]);
    for (const from of events) {
      const key = from.payload;
      if (Number(key.split('-')[1]) % POSTED_EVERY === 0) emit('app:batched', key, { key, from, delayMs: 100 });
    }
  },
});

export const posted = step('posted', {
  on: 'app:batched',
  rateLimit: LIMIT,
  async handle({ payload: key }, { db, idempotencyKey }) {
    // Stands for an outside call, which no rollback undoes.
    appendFileSync('calls', `${key} ${idempotencyKey} ${process.hrtime.bigint() / 1000n}\n`);
    await db.query('insert into posted values ($1)', [key]);
  },
});
