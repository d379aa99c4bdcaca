import { startProxy } from '../test/support/net.js';
import { query } from '../test/support/postgres.js';
import { sleep } from '../test/support/wait.js';
import { CONTENDERS, launch } from './contenders.js';
import { prepare, sendLoad } from './load.js';
import { drained, handled, measureLoad, probe, quantile, withServer } from './measure.js';

export const WARM_UP_SECONDS = 2;
const BACKLOG = 200_000;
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

function backlog() {
  const loads = [];
  return async (name, databaseUrl) => {
    let queued = 0;
    await withServer([name, databaseUrl, 'light', { ROLE: 'receiver', BENCH_TUNED: '1' }], async ({ url }) => {
      for (let turn = 0; queued < BACKLOG; turn++) {
        loads[turn] ??= prepare('small', { seconds: 1 });
        queued += (await sendLoad(url, loads[turn], { connections: 256, seconds: 1 })).requests;
      }
    });
    await query(databaseUrl, 'vacuum analyze');
    return withServer([name, databaseUrl], async (server) => {
      await handled(queued, name, [server], databaseUrl);
      const { handled: jobs, firstAt, cpuMicros, peakMb } = await server.report();
      return { rate: jobs / ((Date.now() - firstAt) / 1000), nodeMicros: cpuMicros / jobs, peakMb };
    });
  };
}

// The peers have no groups or serial keys, so to them those bodies are plain events.
export const SCENARIOS = {
  small: { title: '1 KB, 64 connections', prepare: underLoad({}), contenders: Object.keys(CONTENDERS) },
  large: {
    title: '100 KB, 16 connections',
    prepare: underLoad({ shape: 'large', connections: 16 }),
    contenders: [...PEERS, 'bare node:http'],
  },
  insert: { title: 'The handler inserts a row', prepare: underLoad({ work: 'insert' }) },
  single: { title: 'One delivery at a time', prepare: oneAtATime },
  duplicates: { title: 'All duplicates', prepare: underLoad({ loop: true }) },
  three: { title: 'Three handlers per event', prepare: underLoad({ work: 'three' }) },
  groups: { title: 'Parts of groups of 12', prepare: underLoad({ shape: 'parts' }) },
  serial: { title: 'Serial keys over 1,000 keys', prepare: underLoad({ work: 'serial' }) },
  backlog: { title: 'Draining 200,000 jobs', prepare: backlog },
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

for (const scenario of Object.values(SCENARIOS)) scenario.contenders ??= PEERS;
