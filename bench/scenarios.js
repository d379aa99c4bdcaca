import { randomUUID } from 'node:crypto';
import { startProxy } from '../test/support/net.js';
import { query } from '../test/support/postgres.js';
import { post } from '../test/support/sender.js';
import { eventually, sleep } from '../test/support/wait.js';
import { HOLE, SHAPES } from './bodies.js';
import { CONTENDERS, launch } from './contenders.js';
import { prepare, sendLoad } from './load.js';
import { drained, handled, measureLoad, probe, quantile, withServer } from './measure.js';
import { callsPerEvent } from './work-kinds.js';

export const WARM_UP_SECONDS = 2;
const BACKLOG = 200_000;
const RUNS = 2_000;
const PEERS = ['webhook-inbox', 'pg-boss', 'graphile-worker'];

// A scenario takes the options of the run, and returns a function that measures one contender on an empty database.

function underLoad({ shape = 'small', connections = 64, work, replicas = 1, delayMs, loop }) {
  return ({ seconds }) => {
    const loadsFor = (length) => Array.from({ length: replicas }, () => prepare(shape, { seconds: length }));
    const loads = loop ? [prepare(shape, { count: 10_000 })] : loadsFor(seconds);
    const warmUps = loop ? loads : loadsFor(WARM_UP_SECONDS);
    return async (name, databaseUrl) => {
      const proxy = delayMs && (await startProxy(databaseUrl, { delayMs: delayMs / 2 }));
      const servers = [];
      try {
        while (servers.length < replicas) servers.push(await launch(name, proxy ? proxy.url : databaseUrl, work));
        let warmed = 0;
        // Duplicates are duplicates only once every request has been sent.
        do {
          const { rate } = await measureLoad(name, servers, databaseUrl, warmUps, {
            connections,
            seconds: WARM_UP_SECONDS + warmed,
            loop,
            work,
          });
          warmed = rate * (WARM_UP_SECONDS + warmed) > 10_000 ? 0 : Math.ceil(12_000 / rate);
        } while (loop && warmed);
        return await measureLoad(name, servers, databaseUrl, loads, { connections, seconds, loop, work });
      } finally {
        await Promise.all(servers.map((server) => server.stop()));
        if (proxy) proxy.close();
      }
    };
  };
}

const oneAtATime = () => (name, databaseUrl) =>
  withServer([name, databaseUrl], async (server) => {
    const series = async (count, pauseMs) => {
      const times = [];
      while (times.length < count) times.push(await probe(server.url).finally(() => pauseMs && sleep(pauseMs)));
      await drained(name, databaseUrl);
      return { times, ...(await server.report()) };
    };
    await series(1_000, 0);
    const { times, lagsMs, peakMb } = await series(300, 10);
    return {
      p50: quantile(times, 0.5),
      p99: quantile(times, 0.99),
      toHandler: quantile(lagsMs.slice(-times.length), 0.5),
      peakMb,
    };
  });

/** Fills the queue through a process that runs no handlers. Resolves to how many deliveries that took. */
export async function fillQueue(name, databaseUrl, work, send) {
  return withServer([name, databaseUrl, work, { ROLE: 'receiver', BENCH_TUNED: '1' }], ({ url }) =>
    send(url, name, databaseUrl),
  );
}

const signed = [];

/** Sends `count` deliveries of 1 KB, or somewhat more. */
export async function sendAtLeast(url, count, options) {
  let sent = 0;
  for (let turn = 0; sent < count; turn++) {
    signed[turn] ??= prepare('small', { seconds: 1 });
    sent += (await sendLoad(url, signed[turn], { connections: 256, seconds: 1, ...options })).requests;
  }
  return sent;
}

async function sendRuns(url, name, databaseUrl) {
  const [template] = SHAPES.runs.templates();
  for (let sent = 0; sent < RUNS; sent += 50)
    await Promise.all(Array.from({ length: 50 }, () => post(url, 'talonic', template.replace(HOLE, randomUUID()))));
  // The inbox writes these runs' refs in the background. That belongs to intake, which is not timed here.
  if (name === 'webhook-inbox')
    await eventually(
      async () => (await query(databaseUrl, 'select from webhook_inbox.unindexed limit 1')).length === 0,
      60_000,
      100,
    );
  return RUNS;
}

/** Starts a worker on a full queue, and times it from its first job until the last one's completion is in the database. */
export function drain(name, databaseUrl, work, jobs) {
  return withServer([name, databaseUrl, work], async (server) => {
    // Without statistics of the emitted jobs, pg-boss's fetch takes seconds, which is not what this compares.
    const analyses =
      work === 'fanout' ? [300, 1_200].map((ms) => sleep(ms).then(() => query(databaseUrl, 'analyze'))) : [];
    await handled(jobs, name, [server], databaseUrl);
    await Promise.all(analyses);
    const { handled: count, firstAt, cpuMicros, peakMb } = await server.report();
    return { rate: count / ((Date.now() - firstAt) / 1000), nodeMicros: cpuMicros / count, peakMb };
  });
}

const draining = (work, send) => () => async (name, databaseUrl) => {
  const events = await fillQueue(name, databaseUrl, work, send);
  await query(databaseUrl, 'vacuum analyze');
  return drain(name, databaseUrl, work, events * callsPerEvent(work));
};

// The peers have no groups or serial keys, so to them those bodies are plain events.
const MAIN = {
  small: { title: '1 KB, 64 connections', prepare: underLoad({}), contenders: Object.keys(CONTENDERS) },
  large: {
    title: '100 KB, 16 connections',
    prepare: underLoad({ shape: 'large', connections: 16 }),
  },
  batch: { title: 'A row for each event, in batches', prepare: underLoad({ work: 'batch' }) },
  'slow-disk': {
    title: 'The same, with 2 ms added to each sync',
    prepare: underLoad({ work: 'batch' }),
    syncDelayMs: 2,
  },
  insert: { title: "A row in each job's own transaction", prepare: underLoad({ work: 'insert' }) },
  fanout: {
    title: 'Jobs that emit 50 events, each then written as a row',
    prepare: draining('fanout', sendRuns),
    contenders: PEERS.slice(0, 2),
  },
};

// These have one round each, unless --rounds is given.
const OTHERS = {
  backlog: { title: 'Draining 200,000 jobs', prepare: draining('light', (url) => sendAtLeast(url, BACKLOG)) },
  single: { title: 'One delivery at a time', prepare: oneAtATime },
  duplicates: { title: 'All duplicates', prepare: underLoad({ loop: true }) },
  three: { title: 'Three handlers per event', prepare: underLoad({ work: 'three' }) },
  groups: { title: 'Parts of groups of 12', prepare: underLoad({ shape: 'parts' }) },
  serial: { title: 'Serial keys over 1,000 keys', prepare: underLoad({ work: 'serial' }) },
  partition: {
    title: 'Two calls at a time for each of 1,000 keys',
    prepare: underLoad({ work: 'partition' }),
    contenders: PEERS.slice(0, 2),
  },
  runs: { title: 'Talonic runs of 50 rows', prepare: underLoad({ shape: 'runs' }) },
  pretty: { title: 'Pretty-printed, non-ASCII', prepare: underLoad({ shape: 'pretty' }) },
  mixed: { title: 'Mixed 1 KB, 50 KB and 2 MB', prepare: underLoad({ shape: 'mixed' }) },
  beside: {
    title: 'A fast handler beside a slow one',
    prepare: underLoad({ work: 'beside' }),
    contenders: PEERS.slice(0, 2),
  },
  crowd: { title: '500 connections', prepare: underLoad({ connections: 500 }) },
  replicas: { title: 'Two replicas', prepare: underLoad({ replicas: 2 }) },
  distant: { title: '2 ms to the database', prepare: underLoad({ delayMs: 2 }) },
};

const withDefaults = (scenarios, rounds) =>
  Object.entries(scenarios).map(([name, scenario]) => [name, { contenders: PEERS, rounds, ...scenario }]);

export const SCENARIOS = Object.fromEntries([...withDefaults(MAIN, 3), ...withDefaults(OTHERS, 1)]);
