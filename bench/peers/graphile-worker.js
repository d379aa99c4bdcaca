import { Logger, run, runMigrations } from 'graphile-worker';
import pg from 'pg';
import {
  CREATE_TABLE,
  columnsOf,
  HANDLERS,
  INSERT,
  INSERT_MANY,
  nextOf,
  rowsOf,
  SUBSCRIBED,
  TUNED,
  WORK,
  WRITES,
  work,
} from '../work.js';
import { inBatches, serve } from './serve.js';

const CONCURRENT_JOBS = 24;
// graphile-worker has no batch handlers. Where the inbox uses one, the tuned peer's running jobs share their inserts.
const SHARES_INSERTS = TUNED && (WORK === 'batch' || WORK === 'fanout');

const connectionString = process.env.DATABASE_URL;
const logger = new Logger(() => () => {});
const [intakePool, taskPool] = [10, CONCURRENT_JOBS].map((max) => new pg.Pool({ connectionString, max }));
const prepared =
  (name, text) =>
  (pool, ...values) =>
    pool.query({ name, text, values });

const addOne = prepared(
  'add-one',
  `with fresh as (insert into seen values ($1) on conflict do nothing returning key)
   select (graphile_worker.add_job(name, $2)).id from fresh, unnest($3::text[]) name`,
);
const addMany = prepared(
  'add-many',
  `with batch as (select * from json_to_recordset($1) as e (key text, payload json)),
     fresh as (insert into seen select key from batch on conflict do nothing returning key)
   select count(*) from graphile_worker.add_jobs(array(
     select (name, payload, null, null, null, null, null, null)::graphile_worker.job_spec
     from batch join fresh using (key), unnest($2::text[]) name))`,
);
const insertOne = prepared('insert-one', INSERT);
const insertMany = prepared('insert-many', INSERT_MANY);
// The row and the next job commit together. If the job runs again, the row's key keeps it from adding a second job.
const insertAndAdd = prepared(
  'insert-and-add',
  `with fresh as (${INSERT} on conflict do nothing returning 1)
   select (graphile_worker.add_job('next', $3)).id from fresh`,
);
const inserts = inBatches((payloads) => insertMany(taskPool, ...columnsOf(payloads)));

// It has no transaction that a job's completion is part of, so each write is one statement on its own.
function write(name, payload) {
  const row = [payload.eventId, payload.status];
  if (WORK === 'flow') return insertAndAdd(taskPool, ...row, JSON.stringify(nextOf(payload)));
  if (WORK === 'fanout' && name === 'first') {
    const events = rowsOf(payload).map((emitted) => ({ key: emitted.eventId, payload: emitted }));
    return addMany(taskPool, JSON.stringify(events), ['rows']);
  }
  return SHARES_INSERTS ? inserts.add(payload) : insertOne(taskPool, ...row);
}

function taskOf(name) {
  if (!WRITES || name === 'next') return (payload) => work(name, payload);
  return (payload) => write(name, payload).then(() => work(name, payload));
}

if (WRITES) await intakePool.query(CREATE_TABLE);
await runMigrations({ connectionString, logger });
// Its job keys end with the job, so lasting dedupe needs a table.
await intakePool.query('create table if not exists seen (key text primary key)');
if (process.env.ROLE !== 'receiver') {
  // The settings of its own performance page. Shared inserts need more running jobs to fill a statement.
  const worker = {
    concurrentJobs: SHARES_INSERTS ? 256 : CONCURRENT_JOBS,
    maxPoolSize: 25,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const taskList = Object.fromEntries(HANDLERS.map((name) => [name, taskOf(name)]));
  await run({ connectionString, logger, taskList, preset: { worker } });
}

serve({
  addOne: ({ key, payload }) => addOne(intakePool, key, JSON.stringify(payload), SUBSCRIBED),
  addMany: (events) => addMany(intakePool, JSON.stringify(events), SUBSCRIBED),
});
