import { setTimeout as sleep } from 'node:timers/promises';

// The table has no unique key, so a doubled write shows as a second row.
export default {
  on: '*',
  concurrency: 20,
  maxAttempts: 100,
  retryDelayMs: () => 100,
  setup: ({ db }) => db.query('create table if not exists handled (key text)'),
  async handle(event, { db }) {
    await sleep(2);
    await db.query('insert into handled values ($1)', [event.dedupeKey]);
  },
};
