import { Logger, run, runMigrations } from 'graphile-worker';
import pg from 'pg';
import { HANDLERS } from '../work.js';
import { handlerOn, serve } from './serve.js';

const connectionString = process.env.DATABASE_URL;
const pool = new pg.Pool({ connectionString });
const logger = new Logger(() => () => {});
const handle = await handlerOn(new pg.Pool({ connectionString }));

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
  const taskList = Object.fromEntries(HANDLERS.map((name) => [name, (payload) => handle(name, payload)]));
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
