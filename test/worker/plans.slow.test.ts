// A queue on Postgres gets slow with stale statistics, and behind an old snapshot. These tests guard against both,
// by counting the rows and index entries that the busy queries read.
import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { describe, expect, onTestFinished, test } from 'vitest';
import { jobsVacuum } from '../../src/maintenance/vacuum.js';
import { commitDeliveries } from '../../src/store/events/deliveries.js';
import { toDelivery } from '../../src/store/events/emitted.js';
import { moveTimers, toScheduling } from '../../src/store/events/timers.js';
import { applyOutcomes, completeJobs } from '../../src/store/jobs/finish.js';
import { findExpiredLeases, renewLeases } from '../../src/store/jobs/leases.js';
import { claimPartitioned } from '../../src/store/jobs/partitions.js';
import { claimJobs, findDueWork } from '../../src/store/jobs/queue.js';
import { replayEnded } from '../../src/store/jobs/replay.js';
import { keyJobs, readJobsWithoutKey } from '../../src/store/jobs/serial.js';
import { makeTicks } from '../../src/store/jobs/ticks.js';
import { outcomeOfRequeue } from '../../src/worker/outcomes.js';
import { recorder, startInbox } from '../support/inbox.js';
import { CAN_START_POSTGRES, connect, ownPostgres } from '../support/storage.js';
import { eventually } from '../support/wait.js';

const HANDLER = { id: 'rows', pattern: '^app:' };
const BACKLOG = 6_000;
const TOUCHED = 20;

async function start() {
  // On a shared server, another test's transaction would be an old snapshot.
  const storage = { databaseUrl: (await ownPostgres()).url };
  const inbox = await startInbox({ storage, handlers: { rows: recorder('app:*') } });
  await inbox.stop();
  const sql = await connect(inbox.storage.databaseUrl);
  await sql.query('alter table webhook_inbox.jobs set (autovacuum_enabled = false)');
  const add = (count, offers = []) =>
    commitDeliveries(
      sql,
      Array.from({ length: count }, () => toDelivery({ type: 'app:row', payload: 1, key: randomUUID() })),
      { offers, leaseSeconds: 30 },
    );
  async function claim(maxJobs, { states = ['ready'], fromDueAt = '-infinity' } = {}) {
    const request = {
      states,
      fromDueAt,
      inOrderFrom: states[0] === 'front' ? fromDueAt : undefined,
      claim: randomUUID(),
      maxJobs,
      maxBytes: 1e9,
      leaseSeconds: 30,
    };
    const jobs = await claimJobs(sql, HANDLER, request);
    return jobs.map(({ event, history }) => ({
      handler: 'rows',
      eventId: event.id,
      claim: request.claim,
      ms: 0,
      ...history,
    }));
  }
  /** Runs `work`, and adds to `reads` how much of `jobs` it read. */
  const reads = {};
  async function counting(name, work) {
    const count = async () =>
      (
        await sql.query(`select sum(pg_stat_get_xact_tuples_returned(oid))::int as count from pg_class
        where oid = 'webhook_inbox.jobs'::regclass or oid in (select indexrelid from pg_index where indrelid = 'webhook_inbox.jobs'::regclass)`)
      ).rows[0].count;
    await sql.query('begin');
    const before = await count();
    const result = await work();
    reads[name] = (await count()) - before;
    await sql.query('commit');
    return result;
  }
  const costly = () => Object.entries(reads).filter(([, count]) => count > 15 * TOUCHED);
  return { url: inbox.storage.databaseUrl, sql, add, claim, counting, reads, costly };
}

const offer = (fromDueAt) => [
  { handler: 'rows', pattern: '^app:', claim: randomUUID(), upto: 1, claiming: 0, fromDueAt },
];

describe.runIf(CAN_START_POSTGRES)('the busy queries', () => {
  test('read only what they touch after vacuum has seen the table empty', async () => {
    const { sql, add, claim, counting, reads, costly } = await start();
    await add(500);
    await completeJobs(sql, await claim(500));
    await sql.query('vacuum analyze webhook_inbox.jobs');
    for (let added = 0; added < BACKLOG; added += 500) await add(500);

    const jobs = await counting('claim', () => claim(2 * TOUCHED));
    expect(await counting('renew', () => renewLeases(sql, jobs, 30))).toEqual([]);
    await counting('complete', () => completeJobs(sql, jobs.slice(0, TOUCHED)));
    await counting('requeue', () =>
      applyOutcomes(
        sql,
        jobs.slice(TOUCHED).map((job) => ({ ...job, outcome: outcomeOfRequeue(job, false) })),
      ),
    );
    await counting('poll', () => findDueWork(sql, [{ ...HANDLER, fromDueAt: '-infinity' }]));
    await counting('rescue', () => findExpiredLeases(sql, TOUCHED));
    await counting('accept', () => add(1, offer()));

    const keysOf = async (count) =>
      (await readJobsWithoutKey(sql, HANDLER, '-infinity', count, 1e9)).map(({ event }, n) => ({
        eventId: event.id,
        key: String(n % 1_000),
      }));
    await keyJobs(sql, 'rows', await keysOf(BACKLOG / 2));
    // The first read after a change marks the old index entries as dead.
    await keysOf(1);
    const keys = await counting('read without serial key', () => keysOf(TOUCHED));
    await counting('key', () => keyJobs(sql, 'rows', keys));
    const holders = await counting('claim in order', () => claim(TOUCHED, { states: ['front'] }));
    await counting('complete in order', () => completeJobs(sql, holders));

    expect([jobs.length, holders.length]).toEqual([2 * TOUCHED, TOUCHED]);
    expect(reads.claim).toBeGreaterThanOrEqual(2 * TOUCHED);
    expect(costly()).toEqual([]);
  });

  test('read only what they touch for partitions, timers and ticks too', async () => {
    const { sql, add, counting, costly } = await start();
    await sql.query('vacuum analyze webhook_inbox.jobs');
    const timers = (count) =>
      Array.from({ length: count }, (_, key) =>
        toScheduling({ type: 'app:later', payload: 1, key, delayMs: 1e9 }, { id: randomUUID() }),
      );
    await moveTimers(sql, timers(BACKLOG / 2));
    for (let added = 0; added < BACKLOG; added += 500) await add(500);
    const unkeyed = await readJobsWithoutKey(sql, HANDLER, '-infinity', BACKLOG, 1e9);
    await keyJobs(
      sql,
      'rows',
      unkeyed.map(({ event }, n) => ({ eventId: event.id, key: String(n % 5) })),
    );

    const limits = { concurrency: 10, rateLimit: { max: 10, perMs: 60_000 } };
    const claimWith = (maxJobs) =>
      claimPartitioned(
        sql,
        HANDLER,
        { states: ['front'], fromDueAt: '-infinity', claim: randomUUID(), maxJobs, maxBytes: 1e9, leaseSeconds: 30 },
        limits,
        0,
      );
    expect(await counting('claim', () => claimWith(TOUCHED))).toHaveLength(TOUCHED);
    await claimWith(1_000);
    const putOff = `select from webhook_inbox.jobs where state = 'front' and due_at > now()`;
    expect((await sql.query(putOff)).rowCount).toBe(5);
    await sql.query(`update webhook_inbox.jobs set due_at = now() where state = 'front'`);
    limits.concurrency = 100;
    expect(await counting('claim past the rate limit', () => claimWith(TOUCHED))).toEqual([]);
    await counting('move timers', () => moveTimers(sql, timers(TOUCHED)));
    await sql.query(`insert into webhook_inbox.handlers (name, max_attempts, replayable) values ('nightly', 1, true)`);
    expect(await counting('tick', () => makeTicks(sql, [{ handler: 'nightly', scheduledAt: new Date() }]))).toEqual([]);
    expect(costly()).toEqual([]);
  });

  test('pass over finished jobs that an old snapshot keeps', async () => {
    const { url, sql, add, claim, counting, reads, costly } = await start();
    await (await connect(url)).query('begin isolation level repeatable read; select');
    await add(BACKLOG);
    await completeJobs(sql, await claim(BACKLOG));
    const fromDueAt = (await sql.query('select now()')).rows[0].now.toISOString();

    await counting('accept', () => add(TOUCHED, offer(fromDueAt)));
    await counting('poll', () => findDueWork(sql, [{ ...HANDLER, fromDueAt }]));
    const jobs = await counting('claim', () => claim(TOUCHED, { fromDueAt }));
    await counting('complete', () => completeJobs(sql, jobs));
    expect(jobs).toHaveLength(TOUCHED - 1);
    expect(costly()).toEqual([]);

    await counting('sweep', () => claim(1));
    expect(reads.sweep).toBeGreaterThanOrEqual(BACKLOG);
  });

  test('with serial keys, pass over those finished jobs too, but not over a replayed job', async () => {
    const { url, sql, add, claim, counting, reads } = await start();
    await (await connect(url)).query('begin isolation level repeatable read; select');
    async function addWithSerialKeys(count) {
      const { receipts } = await add(count);
      await keyJobs(
        sql,
        'rows',
        receipts.map(({ eventId }) => ({ eventId, key: eventId })),
      );
    }
    await addWithSerialKeys(BACKLOG);
    await completeJobs(sql, await claim(BACKLOG, { states: ['front'] }));
    const fromDueAt = (await sql.query('select now()')).rows[0].now.toISOString();

    await counting('key', () => addWithSerialKeys(TOUCHED));
    await counting('poll', () => findDueWork(sql, [{ ...HANDLER, fromDueAt }]));
    expect(await counting('claim', () => claim(TOUCHED, { states: ['front'], fromDueAt }))).toHaveLength(TOUCHED);
    await counting('read', () => readJobsWithoutKey(sql, HANDLER, fromDueAt, TOUCHED, 1e9));
    expect(Math.max(reads.key, reads.poll, reads.claim, reads.read)).toBeLessThan(15 * TOUCHED);

    await addWithSerialKeys(1);
    const { id } = (await sql.query('select min(event_id) as id from webhook_inbox.done_jobs')).rows[0];
    await replayEnded(sql, [{ id, handler: 'rows' }]);
    expect(await claim(1, { states: ['front'], fromDueAt })).toEqual([]);
    expect((await readJobsWithoutKey(sql, HANDLER, fromDueAt, 1, 1e9)).map(({ event }) => event.id)).toEqual([id]);
  });

  test('the table gives its space back once it is quiet', async () => {
    const { url, sql } = await start();
    await sql.query(`insert into webhook_inbox.jobs (event_id, handler, type, error)
      select n, 'rows', 'app:row', repeat('x', 1500) from generate_series(1, 15000) n`);
    await sql.query('delete from webhook_inbox.jobs where event_id > 5');
    const pool = new pg.Pool({ connectionString: url }).on('error', () => {});
    onTestFinished(() => pool.end());
    const pass = jobsVacuum(pool, 50);
    const size = async () =>
      (await sql.query(`select pg_total_relation_size('webhook_inbox.jobs')::int as size`)).rows[0].size;

    expect(await size()).toBeGreaterThan(20e6);
    await eventually(async () => (await pass().then(size)) < 1e6, 30_000, 100);
    expect((await sql.query('select from webhook_inbox.jobs')).rowCount).toBe(5);
  });
});
