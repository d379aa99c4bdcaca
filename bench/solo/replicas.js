import pg from 'pg';
import { sleep } from '../../test/support/wait.js';
import { withServers } from '../contenders.js';
import { measureLoad, sum, warmUp } from '../measure.js';
import { OPTIONS, scaled } from '../options.js';
import { usageOf, withDatabase, withPostgres } from '../postgres.js';
import { COST_COLUMNS, figure } from '../report.js';

const MANY = 8;
// Rates that eight processes on two cores can keep up with.
const OFFERED = { light: 1_000, flow: 400 };
const SAMPLE_EVERY_MS = 10;

const table = {
  title: 'Replicas on one database',
  columns: [
    ...['Work', 'Load', 'Replicas', 'Events/s', 'p99 ms', ...COST_COLUMNS, "Postgres's CPU against one replica"],
    ...['Lock waits, µs', 'Waits for internal locks, µs', 'Longest waits, µs'],
  ],
};

/**
 * Samples what the server's processes wait for, while `measure` runs. Each wait is given as microseconds for each
 * event. The sampling's own CPU time is taken off Postgres's.
 */
async function withWaits({ url }, measure) {
  const client = new pg.Client(url);
  await client.connect();
  const sample = {
    name: 'waits',
    text: `select wait_event_type || ':' || wait_event as name from pg_stat_get_activity(null)
           where wait_event_type in ('Lock', 'LWLock', 'BufferPin')`,
  };
  const ownMicros = () => usageOf(client.processID)?.micros;
  const [counts, ownBefore] = [new Map(), ownMicros()];
  let samples = 0;
  try {
    const measuring = measure();
    while (await Promise.race([measuring.then(() => false), sleep(SAMPLE_EVERY_MS, true)])) {
      for (const { name } of (await client.query(sample)).rows) counts.set(name, (counts.get(name) ?? 0) + 1);
      samples++;
    }
    const measured = await measuring;
    return {
      ...measured,
      postgresMicros: measured.postgresMicros - (ownMicros() - ownBefore) / measured.events,
      // The mean number of waiting processes, times the time that one event has.
      waits: [...counts].map(([name, count]) => ({ name, micros: (count / samples) * (1e6 / measured.rate) })),
    };
  } finally {
    await client.end();
  }
}

const measureWith = (postgres, work, count) =>
  withDatabase(postgres, (database) =>
    withServers(database, { work, count }, async (servers) => {
      // Each process must compile its own code, and each connection must make its own plans.
      await warmUp(servers, {}, count > 1 ? 12 : undefined);
      const perSecond = Math.max(10 * MANY, scaled(OFFERED[work]));
      return {
        [`${figure(perSecond)} a second`]: await withWaits(database, () =>
          measureLoad(servers, { perSecond, seconds: 2 * OPTIONS.seconds }),
        ),
        'Flat out': await withWaits(database, () => measureLoad(servers)),
      };
    }),
  );

function cellsOf({ rate, p99, nodeMicros, postgresMicros, waits }, one) {
  const isHeavy = ({ name }) => name.startsWith('Lock:');
  const totals = [waits.filter(isHeavy), waits.filter((wait) => !isHeavy(wait))].map((some) =>
    sum(some.map(({ micros }) => micros)),
  );
  const longest = waits.toSorted((a, b) => b.micros - a.micros).slice(0, 3);
  const names = longest.map(({ name, micros }) => `${name} ${figure(micros)}`).join('; ');
  return [rate, p99, nodeMicros, postgresMicros, postgresMicros / one.postgresMicros, ...totals, names];
}

// Each replica opens up to 20 connections, and Postgres's default allows 100 in all.
const run = () =>
  withPostgres({ max_connections: 200 }, async (postgres) => {
    const rows = [];
    for (const work of Object.keys(OFFERED)) {
      const [one, many] = [await measureWith(postgres, work, 1), await measureWith(postgres, work, MANY)];
      for (const load of Object.keys(one))
        rows.push(
          [work, load, 1, ...cellsOf(one[load], one[load])],
          [work, load, MANY, ...cellsOf(many[load], one[load])],
        );
    }
    return rows;
  });

export const REPLICAS = { replicas: { table, run, takesSeconds: 90 } };
