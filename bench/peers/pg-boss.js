import { hash } from 'node:crypto';
import { PgBoss } from 'pg-boss';
import {
  CREATE_TABLE,
  columnsOf,
  HANDLERS,
  INSERT_MANY,
  nextOf,
  rowsOf,
  SUBSCRIBED,
  WORK,
  WRITES,
  work,
} from '../work.js';
import { serve } from './serve.js';

// Its shortest polling interval, with no wait after a full batch. Other sizes and numbers of batches were no faster.
const FAST = {
  batchSize: 1_000,
  localConcurrency: 4,
  burstWhenBatchFull: true,
  pollingIntervalSeconds: 0.5,
};

const boss = await new PgBoss({ connectionString: process.env.DATABASE_URL, max: 20 }).start();
if (WRITES) await boss.getDb().executeSql(CREATE_TABLE);

// A job whose id exists is not inserted again.
const jobOf = (key, data) => ({ data, id: hash('md5', key) });

const groupOf = (payload) => WORK === 'partition' && { group: { id: String(payload.metadata.customer) } };

const writes = (name) => WRITES && name !== 'next';

async function write(name, payloads, db) {
  const emit = (queue, rows) =>
    boss.insert(
      queue,
      rows.map((row) => jobOf(row.eventId, row)),
      { db },
    );
  if (WORK === 'fanout' && name === 'first') return emit('rows', payloads.flatMap(rowsOf));
  await db.executeSql(INSERT_MANY, columnsOf(payloads));
  if (WORK === 'flow') await emit('next', payloads.map(nextOf));
}

function optionsOf(name) {
  if (name === 'slow') return { ...FAST, batchSize: 10, localConcurrency: 1 };
  if (WORK === 'partition') return { ...FAST, groupConcurrency: 2 };
  return { ...FAST, transactional: writes(name), ...(WORK === 'fanout' && name === 'first' && { batchSize: 20 }) };
}

for (const name of HANDLERS) await boss.createQueue(name);
const workers = [];
for (const name of process.env.ROLE === 'receiver' ? [] : HANDLERS) {
  async function handle(jobs, db) {
    const payloads = jobs.map(({ data }) => data);
    if (writes(name)) await write(name, payloads, db);
    await Promise.all(payloads.map((payload) => work(name, payload)));
  }
  // `notifyWorker` needs each worker's id, and `localConcurrency` gives only the first id.
  const { localConcurrency, ...options } = optionsOf(name);
  for (let count = 0; count < localConcurrency; count++) workers.push(await boss.work(name, options, handle));
}

// When the load has ended, the wait for the next poll would count against the rate of a short round.
process.on('message', ({ finishing }) => {
  if (finishing) for (const id of workers) boss.notifyWorker(id);
});

serve({
  addOne: ({ key, payload }) =>
    Promise.all(SUBSCRIBED.map((name) => boss.send(name, payload, { id: hash('md5', key), ...groupOf(payload) }))),
  async addMany(events) {
    for (const name of SUBSCRIBED)
      await boss.insert(
        name,
        events.map(({ key, payload }) => jobOf(key, payload)),
      );
  },
});
