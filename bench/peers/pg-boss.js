import { hash } from 'node:crypto';
import { PgBoss } from 'pg-boss';
import { CREATE_TABLE, columnsOf, HANDLERS, INSERT_MANY, rowsOf, WORK, WRITES, work } from '../work.js';
import { serve } from './serve.js';

// Its shortest polling interval, with no wait after a full batch. Other sizes and numbers of batches were no faster.
const FAST = {
  batchSize: 1_000,
  localConcurrency: 4,
  burstWhenBatchFull: true,
  pollingIntervalSeconds: 0.5,
};
const SUBSCRIBED = WORK === 'fanout' ? ['first'] : HANDLERS;

const boss = await new PgBoss({ connectionString: process.env.DATABASE_URL, max: 20 }).start();
if (WRITES) await boss.getDb().executeSql(CREATE_TABLE);

// A job whose id exists is not inserted again.
const jobOf = (key, data) => ({ data, id: hash('md5', key) });

const groupOf = (payload) => WORK === 'partition' && { group: { id: String(payload.metadata.customer) } };

async function write(name, payloads, db) {
  if (WORK !== 'fanout' || name === 'rows') return db.executeSql(INSERT_MANY, columnsOf(payloads));
  return boss.insert(
    'rows',
    payloads.flatMap(rowsOf).map((row) => jobOf(row.eventId, row)),
    { db },
  );
}

function optionsOf(name) {
  if (name === 'slow') return { ...FAST, batchSize: 10, localConcurrency: 1 };
  if (WORK === 'partition') return { ...FAST, groupConcurrency: 2 };
  return { ...FAST, transactional: WRITES, ...(WORK === 'fanout' && name === 'first' && { batchSize: 20 }) };
}

for (const name of HANDLERS) await boss.createQueue(name);
for (const name of process.env.ROLE === 'receiver' ? [] : HANDLERS) {
  await boss.work(name, optionsOf(name), async (jobs, db) => {
    const payloads = jobs.map(({ data }) => data);
    if (WRITES) await write(name, payloads, db);
    await Promise.all(payloads.map((payload) => work(name, payload)));
  });
}

serve({
  addOne: ({ key, payload }) =>
    Promise.all(SUBSCRIBED.map((name) => boss.send(name, payload, { id: hash('md5', key), ...groupOf(payload) }))),
  async addMany(events) {
    for (const name of SUBSCRIBED)
      await boss.insert(
        name,
        events.map(({ key, payload }) => jobOf(key, payload)),
      );
    return events;
  },
});
