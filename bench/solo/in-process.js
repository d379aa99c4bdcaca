// An inbox in the benchmark's own process. Node's CPU time then includes the benchmark's own calls.
import pg from 'pg';
import { TOKEN } from '../../test/support/sender.js';
import { eventually } from '../../test/support/wait.js';
import { inboxModule } from '../options.js';
import { unusedPort } from '../ports.js';
import { withDatabase } from '../postgres.js';
import { cpuMicros } from '../work.js';

const WAIT_MS = 180_000;
const EVENTS_PER_SEED = 10_000;

export const range = (count) => Array.from({ length: count }, (_, n) => n);
export const until = (check, everyMs = 5) => eventually(check, WAIT_MS, everyMs);

/** Returns a function that gives the time since now, and the CPU time for each of `count` things. */
export function startClock(database) {
  const [postgres, node, at] = [database.cpuMicros(), cpuMicros(), performance.now()];
  return (count) => ({
    ms: performance.now() - at,
    nodeMicros: (cpuMicros() - node) / count,
    postgresMicros: (database.cpuMicros() - postgres) / count,
  });
}

export async function withInboxOn(database, handlers, use) {
  const { createInbox } = await import(inboxModule('index.js'));
  let seeds = [];
  let key = 0;
  // A job's emits are the quickest public way to store many events.
  const seeder = {
    on: 'app:seed',
    handle({ payload: from }, { emit }) {
      for (const [type, payload, options] of seeds.slice(from, from + EVENTS_PER_SEED)) emit(type, payload, options);
    },
  };
  const adminPort = await unusedPort();
  const inbox = createInbox({
    databaseUrl: database.url,
    handlers: { ...handlers, seeder },
    role: 'worker',
    adminHost: '127.0.0.1',
    adminPort,
    adminToken: TOKEN,
    logLevel: 'fatal',
    shutdownSeconds: 0,
  });
  // Dropping the database can end a connection that is still closing.
  const pool = new pg.Pool({ connectionString: database.url }).on('error', () => {});
  const pause = (end) =>
    pool.query(`update webhook_inbox.handlers set paused_until = $1 where name <> 'seeder'`, [end]);
  /** Waits until no unfinished job meets the condition. */
  const none = (condition) =>
    until(async () => !(await pool.query(`select from webhook_inbox.jobs where ${condition} limit 1`)).rowCount, 10);

  async function enqueue(type, payloads, options) {
    seeds = payloads.map((payload) => [type, payload, { key: `${type} ${key++}`, ...options }]);
    for (let from = 0; from < seeds.length; from += EVENTS_PER_SEED) {
      await inbox.emit('app:seed', from, { key: crypto.randomUUID() });
      await none(`handler = 'seeder'`);
    }
  }

  /** Queues the events while the handlers are paused, so that the handlers start with a full queue. */
  async function enqueueAtOnce(type, payloads) {
    await pause('infinity');
    await enqueue(type, payloads);
    await pause('-infinity');
  }

  await inbox.start();
  try {
    return await use({ inbox, database, adminUrl: `http://127.0.0.1:${adminPort}`, none, enqueue, enqueueAtOnce });
  } finally {
    await inbox.stop();
    await pool.end();
  }
}

/** `handlersFor` gets a stopwatch, whose `call` a handler calls. `use` gets the same stopwatch as `watch`. */
export const withHandlers = (postgres, handlersFor, use) =>
  withDatabase(postgres, (database) => {
    let [calls, clock] = [0, undefined];
    const watch = {
      call() {
        if (calls++ === 0) clock = startClock(database);
      },
      /** Times `count` calls, from the first call until `isFinished` has resolved after the last call. */
      async read(count, isFinished) {
        await until(() => calls >= count);
        await isFinished();
        calls = 0;
        return clock(count);
      },
    };
    return withInboxOn(database, handlersFor(watch), (tools) => use({ ...tools, watch }));
  });
