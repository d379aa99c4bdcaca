// The comparisons with peers.
import { randomUUID } from 'node:crypto';
import { startProxy } from '../test/support/net.js';
import { query } from '../test/support/postgres.js';
import { post } from '../test/support/sender.js';
import { eventually, sleep } from '../test/support/wait.js';
import { HOLE, SHAPES } from './bodies.js';
import { bestRate, compare } from './compare.js';
import { US, withServer } from './contenders.js';
import { sendAtLeast } from './load.js';
import { drain, drained, fillQueue, handled, measureWarm, probe, quantile } from './measure.js';
import { OPTIONS, scaled } from './options.js';
import { COST_COLUMNS, costOf, whole } from './report.js';
import { withSlowDisk } from './slow-disk.js';
import { callsPerEvent } from './work-kinds.js';

const BACKLOG = scaled(100_000);
const RUNS = scaled(1_000);
const [BOSS, GRAPHILE] = ['pg-boss', 'graphile-worker'];
const [BATCHED_BOSS, BATCHED_GRAPHILE] = ['batched pg-boss', 'batched graphile-worker'];
const PEERS = [BOSS, GRAPHILE, BATCHED_BOSS, BATCHED_GRAPHILE];

export const LARGE = { shape: 'large', connections: 16 };

// Each `measure` takes an empty database and a contender's name.

export const underLoad =
  ({ work, ...load }) =>
  (database, name) =>
    withServer(database, { name, work }, (server) => measureWarm([server], load));

async function distant(database, name) {
  const proxy = await startProxy(database.url, { delayMs: 1 });
  const launching = { name, env: { DATABASE_URL: proxy.url } };
  return withServer(database, launching, (server) => measureWarm([server])).finally(() => proxy.close());
}

const oneAtATime = (database, name) =>
  withServer(database, { name }, async (server) => {
    const warmUps = scaled(1_000);
    for (let sent = 0; sent < warmUps; sent++) await probe(server.url);
    await handled(warmUps, [server]);
    const [before, postgresBefore] = [await server.report(), database.cpuMicros()];
    const times = [];
    while (times.length < scaled(200)) times.push(await probe(server.url).finally(() => sleep(10)));
    await drained(server);
    const { lagsMs, cpuMicros, peakMb } = await server.report();
    return {
      p50: quantile(times, 0.5),
      p99: quantile(times, 0.99),
      toHandler: quantile(lagsMs.slice(-times.length), 0.5),
      nodeMicros: (cpuMicros - before.cpuMicros) / times.length,
      postgresMicros: (database.cpuMicros() - postgresBefore) / times.length,
      peakMb,
    };
  });

async function sendRuns({ url, name, database }) {
  const [template] = SHAPES.runs.templates();
  const sendRun = () => post(url, 'talonic', template.replace(HOLE, randomUUID()));
  for (let sent = 0; sent < RUNS; sent += 50)
    await Promise.all(Array.from({ length: Math.min(50, RUNS - sent) }, sendRun));
  // The inbox writes these runs' refs in the background. That belongs to intake, which is not timed here.
  const isIndexed = async () => (await query(database.url, 'select from webhook_inbox.unindexed limit 1')).length === 0;
  if (name === US) await eventually(isIndexed, 60_000, 100);
  return RUNS;
}

const draining = (work, send) => async (database, name) => {
  const events = await fillQueue(database, { name, work }, send);
  await query(database.url, 'vacuum analyze');
  return drain(database, { name, work }, events * callsPerEvent(work));
};

// In `flow` and `insert`, pg-boss writes 1,000 jobs in one transaction. Only graphile-worker and DBOS run each job by
// itself, as `handle` does. So the batched graphile-worker gets every round there, even if it is behind.
const MAIN = {
  flow: {
    title: 'A job writes a row and emits; a light second step',
    measure: underLoad({ work: 'flow' }),
    others: ['with handleBatch', ...PEERS, 'DBOS'],
    always: [BATCHED_GRAPHILE],
    takesSeconds: 130,
  },
  insert: {
    title: "A row in each job's own transaction",
    measure: underLoad({ work: 'insert' }),
    always: [BATCHED_GRAPHILE],
    takesSeconds: 95,
  },
  large: { title: '100 KB, 16 connections', measure: underLoad(LARGE) },
  small: { title: 'A light handler', measure: underLoad({}) },
  batch: { title: 'A row for each event, with `handleBatch`', measure: underLoad({ work: 'batch' }) },
  'slow-disk': {
    title: 'The same, with 2 ms added to each sync of the disk',
    measure: underLoad({ work: 'batch' }),
    // The stock graphile-worker's commits take turns for NOTIFY, so it is several times slower than pg-boss here.
    others: [BOSS, BATCHED_BOSS, BATCHED_GRAPHILE],
    syncDelayMs: 2,
    takesSeconds: 70,
  },
  fanout: {
    title: 'Jobs that emit 50 events, each then written as a row (jobs a second)',
    measure: draining('fanout', sendRuns),
    // Intake is not timed, so the batched pg-boss would be the same as the stock pg-boss.
    others: [BOSS, BATCHED_GRAPHILE],
    takesSeconds: 75,
  },
};

// A stock peer is limited by its intake, so these rows run only the stock peer that suits the work better. No peer runs
// where it would only repeat its rate with a light handler.
const ALONE = { others: [], takesSeconds: 8 };
const OTHERS = {
  backlog: {
    title: `Draining a backlog of ${whole(BACKLOG)} jobs`,
    measure: draining('light', (server) => sendAtLeast(server, BACKLOG)),
    others: [GRAPHILE],
    takesSeconds: 35,
  },
  ceiling: {
    title: 'A light handler, with nothing stored',
    measure: underLoad({}),
    contenders: ['bare node:http'],
    takesSeconds: 7,
  },
  single: { title: 'One delivery at a time', measure: oneAtATime, others: [BOSS, GRAPHILE], takesSeconds: 18 },
  duplicates: { title: 'All duplicates', measure: underLoad({ repeats: true }), others: [GRAPHILE] },
  three: { title: 'Three handlers per event', measure: underLoad({ work: 'three' }), others: [GRAPHILE] },
  groups: { title: 'Parts of groups of 12', measure: underLoad({ shape: 'parts' }), ...ALONE },
  serial: { title: 'Serial keys over 1,000 keys', measure: underLoad({ work: 'serial' }), ...ALONE },
  partition: { title: 'Two calls at a time for each of 1,000 keys', measure: underLoad({ work: 'partition' }) },
  runs: { title: 'Talonic runs of 50 rows', measure: underLoad({ shape: 'runs' }), others: [GRAPHILE] },
  pretty: { title: '3 KB, pretty-printed and non-ASCII', measure: underLoad({ shape: 'pretty' }), ...ALONE },
  mixed: {
    title: '1 KB, with one in 20 of 50 KB and one in 500 of 2 MB',
    measure: underLoad({ shape: 'mixed' }),
    others: [GRAPHILE],
  },
  beside: { title: 'A light handler beside one that takes 200 ms', measure: underLoad({ work: 'beside' }) },
  crowd: { title: '500 connections', measure: underLoad({ connections: 500 }), ...ALONE },
  distant: { title: 'A round trip of 2 ms to the database', measure: distant, ...ALONE },
};

function measurementsOf(scenarios, title, columns, kinds, defaults) {
  const table = {
    title,
    columns: ['Work', US, ...columns, ...kinds.map((kind) => `Ratio to the best ${kind} peer`), ...COST_COLUMNS, 'MB'],
  };
  async function run(postgres, { others, syncDelayMs, ...scenario }) {
    const contenders = OPTIONS.only ?? scenario.contenders ?? [US, ...others];
    const compareOn = (server) => compare(server, { ...scenario, contenders });
    const medians = await (syncDelayMs ? withSlowDisk(syncDelayMs, compareOn) : compareOn(postgres));
    const ours = medians[US];
    if (!ours?.rate) return [];
    const ratios = kinds.map((kind) => Math.round((10 * ours.rate) / bestRate(medians, kind)) / 10);
    return [
      [
        scenario.title,
        ours.rate,
        ...columns.map((name) => medians[name]?.rate),
        ...ratios,
        ...costOf(ours),
        ours.peakMb,
      ],
    ];
  }
  return Object.fromEntries(
    Object.entries(scenarios).map(([name, own]) => {
      const scenario = { ...defaults, ...own };
      return [name, { table, takesSeconds: scenario.takesSeconds, run: (postgres) => run(postgres, scenario) }];
    }),
  );
}

export const HEADLINES = measurementsOf(MAIN, 'Throughput', [...PEERS, 'DBOS'], ['stock', 'tuned'], {
  others: PEERS,
  rounds: 3,
  takesSeconds: 72,
});
export const VARIANTS = measurementsOf(OTHERS, 'Throughput of other work', [BOSS, GRAPHILE], ['stock'], {
  others: [BOSS],
  rounds: 1,
  takesSeconds: 14,
});
