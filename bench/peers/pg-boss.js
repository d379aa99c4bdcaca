import { hash } from 'node:crypto';
import pg from 'pg';
import PgBoss from 'pg-boss';
import { HANDLERS } from '../work.js';
import { handlerOn, serve } from './serve.js';

const connectionString = process.env.DATABASE_URL;
const boss = await new PgBoss({ connectionString, max: 20 }).start();
const handle = await handlerOn(new pg.Pool({ connectionString }));

for (const name of HANDLERS) {
  await boss.createQueue(name);
  if (process.env.ROLE === 'receiver') continue;
  // Its shortest polling interval, and batches larger than what arrives within one.
  await boss.work(name, { batchSize: name === 'slow' ? 10 : 20_000, pollingIntervalSeconds: 0.5 }, async (jobs) => {
    await Promise.all(jobs.map((job) => handle(name, job.data)));
  });
}

// A job whose id exists is not inserted again.
const jobsOf = ({ key, payload }) => HANDLERS.map((name) => ({ name, data: payload, id: hash('md5', key) }));

serve({
  addOne(event) {
    const jobs = jobsOf(event);
    return jobs.length > 1 ? boss.insert(jobs) : boss.send(jobs[0].name, jobs[0].data, { id: jobs[0].id });
  },
  addMany: (events) => boss.insert(events.flatMap(jobsOf)).then(() => events),
});
