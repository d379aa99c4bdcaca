import { Logger, run, runMigrations } from 'graphile-worker';
import pg from 'pg';
import { CREATE_TABLE, HANDLERS, INSERT, WRITES, work } from '../work.js';
import { serve } from './serve.js';

const connectionString = process.env.DATABASE_URL;
const pool = new pg.Pool({ connectionString });
const logger = new Logger(() => () => {});

// It has no batches, and no transaction that a job's completion is part of, so this is one statement on its own.
async function insert(payload, { query }) {
  await query(INSERT, [payload.eventId, payload.status]);
  work('first', payload);
}

if (WRITES) await pool.query(CREATE_TABLE);
await runMigrations({ connectionString, logger });
// Its job keys end with the job, so lasting dedupe needs a table.
await pool.query('create table if not exists seen (key text primary key)');
if (process.env.ROLE !== 'receiver') {
  // The settings of its own performance page.
  const worker = {
    concurrentJobs: 24,
    maxPoolSize: 25,
    localQueue: { size: 500 },
    completeJobBatchDelay: 0,
    failJobBatchDelay: 0,
  };
  const taskList = Object.fromEntries(
    HANDLERS.map((name) => [name, WRITES ? insert : (payload) => work(name, payload)]),
  );
  await run({ connectionString, logger, taskList, preset: { worker } });
}

serve({
  addOne: ({ key, payload }) =>
    pool.query({
      name: 'add-one',
      text: `with fresh as (insert into seen values ($1) on conflict do nothing returning key)
             select (graphile_worker.add_job(name, $2)).id from fresh, unnest($3::text[]) name`,
      values: [key, JSON.stringify(payload), HANDLERS],
    }),
  async addMany(events) {
    await pool.query({
      name: 'add-many',
      text: `with batch as (select * from json_to_recordset($1) as e (key text, payload json)),
               fresh as (insert into seen select key from batch on conflict do nothing returning key)
             select count(*) from graphile_worker.add_jobs(array(
               select (name, payload, null, null, null, null, null, null)::graphile_worker.job_spec
               from batch join fresh using (key), unnest($2::text[]) name))`,
      values: [JSON.stringify(events), HANDLERS],
    });
    return events;
  },
});
