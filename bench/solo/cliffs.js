import pg from 'pg';
import { query } from '../../test/support/postgres.js';
import { eventually } from '../../test/support/wait.js';
import { drained, probe, withDatabase } from '../measure.js';
import { drain, fillQueue, sendAtLeast } from '../scenarios.js';
import { medianOf, rateOf, shareOf, US, warmRate, whole, withInbox } from './timing.js';

const BACKLOG = 15_000;
const JOBS_UNDER_SNAPSHOT = 90_000;

/** The rate at which a backlog drains, when the statistics were last taken of an empty table, or of this one. */
const drainRate = (postgres, work, stale) =>
  withDatabase(postgres, async (url) => {
    const jobs = await fillQueue(US, url, work, async (receiver) => {
      await query(url, 'alter table webhook_inbox.jobs set (autovacuum_enabled = false)');
      await probe(receiver);
      await query(url, 'delete from webhook_inbox.jobs');
      await query(url, 'vacuum analyze webhook_inbox.jobs');
      return sendAtLeast(receiver, BACKLOG);
    });
    if (!stale) await query(url, 'analyze');
    return (await drain(US, url, work, jobs)).rate;
  });

async function staleStatistics(postgres) {
  const rows = [];
  for (const work of ['light', 'serial', 'batch']) {
    const fresh = await drainRate(postgres, work, false);
    rows.push([
      `Draining after vacuum saw an empty table (${work})`,
      shareOf(await drainRate(postgres, work, true), fresh),
    ]);
  }
  return rows;
}

const underSnapshot = (options) => async (server, url) => {
  const answerMs = () => medianOf(500, () => probe(server.url));
  const megabytes = async () =>
    (await query(url, `select pg_total_relation_size('webhook_inbox.jobs') / 1e6 as size`))[0].size;
  const usualRate = await warmRate(server, url, options);
  const usualMs = await answerMs();

  const report = new pg.Client(url);
  await report.connect();
  await report.query('begin isolation level repeatable read; select');
  await sendAtLeast(server.url, JOBS_UNDER_SNAPSHOT);
  await drained(US, url);
  const [ms, rate, swollen] = [await answerMs(), await rateOf(server, url, options.seconds), await megabytes()];
  await report.end();

  const endedAt = Date.now();
  await eventually(async () => (await megabytes()) < 1, 300_000, 500);
  return [
    ['A delivery after 90,000 jobs under an old snapshot', `${ms.toFixed(2)} ms, against ${usualMs.toFixed(2)} ms`],
    ['The rate then', shareOf(rate, usualRate)],
    [
      'The table of jobs once the snapshot has ended',
      `from ${whole(swollen)} MB to under 1 MB in ${whole((Date.now() - endedAt) / 1000)} s`,
    ],
  ];
};

async function oldSnapshot(postgres, options) {
  const rows = [];
  for (const work of ['light', 'serial']) {
    const measured = await withInbox(postgres, underSnapshot(options), work);
    rows.push(...measured.map(([label, figure]) => [`${label} (${work})`, figure]));
  }
  return rows;
}

export const CLIFFS = { 'stale-statistics': staleStatistics, 'old-snapshot': oldSnapshot };
