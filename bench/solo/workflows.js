// Timers, joins, partitions and cron. The inbox runs in this process, and each measurement starts with a full queue.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { createInbox } from '../../dist/index.js';
import { commitDeliveries } from '../../dist/store/events/deliveries.js';
import { inStatements, toDelivery } from '../../dist/store/events/emitted.js';
import { eventually } from '../../test/support/wait.js';
import { quantile, withDatabase } from '../measure.js';
import { medianOf, timed, whole } from './timing.js';

const MANY = 100_000;
const DAY_MS = 86_400_000;
const range = (count) => Array.from({ length: count }, (_, n) => n);

const withHandlers = (postgres, handlers, use) =>
  withDatabase(postgres, async (databaseUrl) => {
    const inbox = createInbox({ databaseUrl, handlers, role: 'worker', logLevel: 'error', shutdownSeconds: 0 });
    // Dropping the database can end a connection that is still closing.
    const pool = new pg.Pool({ connectionString: databaseUrl }).on('error', () => {});
    const pause = (until) => pool.query('update webhook_inbox.handlers set paused_until = $1', [until]);
    const none = (condition) =>
      eventually(
        async () => !(await pool.query(`select from webhook_inbox.jobs where ${condition} limit 1`)).rowCount,
        600_000,
        20,
      );
    let key = 0;
    async function enqueue(type, payloads) {
      const events = payloads.map((payload) => toDelivery({ type, payload, key: key++ }));
      for (const deliveries of inStatements(events)) await commitDeliveries(pool, deliveries);
    }
    /** Queues the events while the handlers are paused, and times the handlers until `isDone` resolves. */
    async function drainMs(type, payloads, isDone) {
      await pause('infinity');
      await enqueue(type, payloads);
      await pause('-infinity');
      return isDone();
    }
    await inbox.start();
    try {
      return await use({ inbox, pool, none, enqueue, drainMs });
    } finally {
      await inbox.stop();
      await pool.end();
    }
  });

/** Times `count` calls of a handler, from the first call until the last call has returned. */
function stopwatch() {
  let [calls, firstAt] = [0, 0];
  return {
    call() {
      if (calls++ === 0) firstAt = performance.now();
    },
    async read(count, afterwards) {
      await eventually(() => calls >= count, 600_000, 5);
      await afterwards?.();
      calls = 0;
      return performance.now() - firstAt;
    },
  };
}

async function timers(postgres) {
  const watch = stopwatch();
  function handle({ id, payload: { key, moves } }, { emit, schedule }) {
    watch.call();
    if (moves) schedule('app:timer', { key }, { key, delayMs: DAY_MS });
    else emit('app:timer', { key }, { key: id, delayMs: DAY_MS });
  }
  const handlers = { setter: { on: 'app:set', handle }, timer: { on: 'app:timer', handle() {} } };
  return withHandlers(postgres, handlers, async ({ inbox, none, drainMs }) => {
    const microsEach = async (keys, moves) =>
      (1000 / keys.length) *
      (await drainMs(
        'app:set',
        keys.map((key) => ({ key, moves })),
        () => watch.read(keys.length, () => none(`handler = 'setter'`)),
      ));
    await microsEach(range(MANY), true);
    const someKey = () => Math.floor(Math.random() * MANY);
    const inJobs = (moves) => medianOf(3, () => microsEach(range(10_000).map(someKey), moves));
    const [moved, plain] = [await inJobs(true), await inJobs(false)];
    const fromApp = (call) => medianOf(1_000, () => timed(call));
    const scheduleMs = await fromApp(() => inbox.schedule('app:timer', {}, { key: someKey(), delayMs: DAY_MS }));
    const emitMs = await fromApp(() => inbox.emit('app:timer', {}, { key: String(Math.random()), delayMs: DAY_MS }));
    return [
      [
        'A job that moves one of 100,000 timers, and a job that sets a plain timer',
        `${whole(moved)} µs and ${whole(plain)} µs`,
      ],
      ['The same from an app, one call at a time', `${scheduleMs.toFixed(2)} ms and ${emitMs.toFixed(2)} ms`],
    ];
  });
}

async function joins(postgres) {
  const watch = stopwatch();
  let read = 0;
  const handlers = {
    row: {
      on: 'app:row',
      handle({ payload }, { emit }) {
        watch.call();
        emit('app:posted', {}, { group: { kind: 'run', ...payload } });
      },
    },
    run: {
      on: 'app:run.complete',
      async handle(_event, { parts }) {
        for await (const _part of parts()) read++;
      },
    },
  };
  return withHandlers(postgres, handlers, async ({ drainMs }) => {
    let id = 0;
    const joinMs = (of) =>
      medianOf(3, () => {
        [id, read] = [id + 1, 0];
        const rows = range(of).map((part) => ({ id, part, of }));
        return drainMs('app:row', rows, () => watch.read(of, () => eventually(() => read === of, 600_000, 2)));
      });
    await joinMs(1_000);
    const [small, large] = [await joinMs(1_000), await joinMs(10_000)];
    return [
      ['A join of 1,000 jobs, and of 10,000, with reading its parts', `${whole(small)} ms and ${whole(large)} ms`],
    ];
  });
}

async function quietKey(postgres) {
  let onQuiet;
  const handle = ({ payload }) => (payload === 'quiet' ? onQuiet() : sleep(20));
  const handlers = { h: { on: 'app:x', partition: { key: ({ payload }) => payload }, handle } };
  return withHandlers(postgres, handlers, async ({ inbox, none, enqueue }) => {
    await enqueue('app:x', Array(MANY).fill('flood'));
    const keyingMs = await timed(() => none(`state = 'ready'`));
    const waits = [];
    while (waits.length < 50) {
      const started = new Promise((resolve) => {
        onQuiet = resolve;
      });
      waits.push(await timed(() => inbox.emit('app:x', 'quiet', { key: `quiet ${waits.length}` }).then(() => started)));
      await sleep(Math.random() * 200);
    }
    return [
      [
        "A quiet key's wait beside a backlog of 100,000 calls of 20 ms: the median, and the longest of 50",
        `${whole(quantile(waits, 0.5))} ms and ${whole(Math.max(...waits))} ms`,
      ],
      ['Until that backlog has its keys, after its last event is stored', `${whole(keyingMs)} ms`],
    ];
  });
}

async function partitionBacklogs(postgres) {
  const key = ({ payload }) => payload;
  const shapes = [
    ['serial keys, 1,000 keys', 1_000, { serialKey: key }],
    ['partitions, 1,000 keys', 1_000, { partition: { key, concurrency: 2 } }],
    ['partitions, one key', 1, { partition: { key } }],
    ['partitions, a key for each job', MANY, { partition: { key, concurrency: 2 } }],
    [
      'partitions with a rate limit, a key for each job',
      MANY,
      { partition: { key, rateLimit: { max: 5, perMs: 1_000 } } },
    ],
  ];
  const rows = [];
  for (const [label, keys, options] of shapes) {
    const watch = stopwatch();
    const ms = await withHandlers(
      postgres,
      { h: { on: 'app:x', handle: watch.call, ...options } },
      ({ none, drainMs }) =>
        drainMs(
          'app:x',
          range(MANY).map((n) => n % keys),
          () => watch.read(MANY, () => none('true')),
        ),
    );
    rows.push([`Draining 100,000 jobs: ${label}`, `${whole((1000 * MANY) / ms)}/s`]);
  }
  return rows;
}

async function cron(postgres) {
  const lags = [];
  const handle = ({ payload }) => lags.push(Date.now() - Date.parse(payload.scheduledAt));
  const handlers = range(1_000).map((n) => ({
    name: `h${n}`,
    cron: '*/10 * * * * *',
    timeZone: 'Europe/Berlin',
    handle,
  }));
  await withHandlers(postgres, handlers, () => eventually(() => lags.length >= 3_000, 120_000));
  return [
    [
      'How late the ticks of 1,000 handlers with one time start: the median, and the latest',
      `${whole(quantile(lags, 0.5))} ms and ${whole(Math.max(...lags))} ms`,
    ],
  ];
}

export const WORKFLOWS = { timers, joins, 'quiet-key': quietKey, 'partition-backlogs': partitionBacklogs, cron };
