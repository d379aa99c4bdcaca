import pg from 'pg';
import { query } from '../../test/support/postgres.js';
import { eventually } from '../../test/support/wait.js';
import { sendAtLeast } from '../load.js';
import { drain, fillQueue, measureLoad, measureWarm, probe } from '../measure.js';
import { OPTIONS, scaled } from '../options.js';
import { withDatabase } from '../postgres.js';
import { figure, inSeconds, percent, tableOfResults, whole } from '../report.js';
import { medianOf, shareRow, timed, withInbox } from './timing.js';

const BACKLOG = scaled(15_000);
const JOBS_UNDER_SNAPSHOT = scaled(90_000);
// A handler that has slowed down would need minutes for all those jobs.
const LONGEST_SNAPSHOT_MS = 25_000;

export const BAD_CONDITIONS = tableOfResults('In bad conditions');

/** Drains a backlog, when the statistics were last taken of an empty table, or of this one. */
const drainWith = (postgres, work, stale) =>
  withDatabase(postgres, async (database) => {
    const { url } = database;
    const jobs = await fillQueue(database, { work }, async (receiver) => {
      await query(url, 'alter table webhook_inbox.jobs set (autovacuum_enabled = false)');
      await probe(receiver.url);
      await query(url, 'delete from webhook_inbox.jobs');
      await query(url, 'vacuum analyze webhook_inbox.jobs');
      return sendAtLeast(receiver, BACKLOG);
    });
    if (!stale) await query(url, 'analyze');
    return drain(database, { work }, jobs);
  });

async function staleStatistics(postgres) {
  const rows = [];
  for (const work of ['light', 'serial', 'batch']) {
    const [fresh, stale] = [await drainWith(postgres, work, false), await drainWith(postgres, work, true)];
    rows.push(shareRow(`Draining after vacuum saw an empty table (${work})`, stale, fresh));
  }
  return rows;
}

async function underSnapshot({ url }, use, hasWritten = false) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('begin isolation level repeatable read; select');
  // A transaction gets an id at its first write. Asking for the id has the same effect, and needs no table.
  if (hasWritten) await client.query('select pg_current_xact_id()');
  return use().finally(() => client.end());
}

/** Sends load in short parts, and resolves to each part's figures. `before` counts the jobs of the earlier parts. */
async function loadInParts(server) {
  const parts = [];
  const deadline = Date.now() + LONGEST_SNAPSHOT_MS;
  for (let before = 0; parts.length < 2 || (before < JOBS_UNDER_SNAPSHOT && Date.now() < deadline); ) {
    parts.push({ before, ...(await measureLoad([server], { seconds: (2 * OPTIONS.seconds) / 3 })) });
    before += parts.at(-1).events;
  }
  return parts;
}

const SNAPSHOTS = {
  title: 'Under an old snapshot',
  columns: [
    ...['Handler', 'Usual events/s', 'In the first part', 'In the last part', 'Jobs before the last part'],
    ...['Node µs: usual, first, last', 'Postgres µs: usual, first, last', 'One delivery, ms: usual, at the end'],
    'Rate of each part',
  ],
};

async function snapshotRow(server, hasWritten = false) {
  const answerMs = () => medianOf(scaled(200), () => probe(server.url));
  // The parts under the snapshot come later, so they must not gain from code that is compiled only by then.
  await measureWarm([server]);
  const usual = await measureLoad([server]);
  const usualMs = await answerMs();
  const measure = async () => [await loadInParts(server), await answerMs()];
  const [parts, ms] = await underSnapshot(server.database, measure, hasWritten);
  const [first, last] = [parts[0], parts.at(-1)];
  const listOf = (values) => values.map(figure).join('; ');
  return [
    hasWritten ? `${server.work}, beside a transaction that has written` : server.work,
    usual.rate,
    ...[first, last].map(({ rate }) => `${figure(rate)} (${percent(rate, usual.rate)})`),
    last.before,
    ...['nodeMicros', 'postgresMicros'].map((field) => listOf([usual, first, last].map((part) => part[field]))),
    listOf([usualMs, ms]),
    listOf(parts.map(({ rate }) => rate)),
  ];
}

async function shrinkRow(server) {
  const { database, work } = server;
  const megabytes = async () =>
    (await query(database.url, `select pg_total_relation_size('webhook_inbox.jobs') / 1e6 as size`))[0].size;
  const swollen = await underSnapshot(database, () => loadInParts(server).then(megabytes));
  const ms = await timed(() => eventually(async () => (await megabytes()) < 1, 300_000, 500));
  return [
    `The table of jobs once an old snapshot has ended (${work})`,
    `from ${whole(swollen)} MB to under 1 MB in ${inSeconds(ms)}`,
  ];
}

const forEachWork = (works, rowOf) => async (postgres) => {
  const rows = [];
  for (const work of works) rows.push(await withInbox(postgres, { work }, rowOf));
  return rows;
};

export const CLIFFS = {
  'old-snapshot': {
    table: SNAPSHOTS,
    run: forEachWork(['light', 'serial', 'partition'], snapshotRow),
    takesSeconds: 80,
  },
  'old-writer': {
    table: SNAPSHOTS,
    run: forEachWork(['serial', 'partition'], (server) => snapshotRow(server, true)),
    takesSeconds: 65,
    onlyByName: true,
  },
  'stale-statistics': { table: BAD_CONDITIONS, run: staleStatistics, takesSeconds: 35 },
  // Most of this measurement is a wait for the inbox's next vacuum.
  shrink: {
    table: BAD_CONDITIONS,
    run: forEachWork(['light', 'serial'], shrinkRow),
    takesSeconds: 100,
    onlyByName: true,
  },
};
