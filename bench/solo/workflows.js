// Timers, joins, partitions, cron and alerts, each at a small and a large size.
import { createServer } from 'node:http';
import { listenOnLoopback } from '../../test/support/net.js';
import { sleep } from '../../test/support/wait.js';
import { portalOfSize } from '../bodies.js';
import { quantile } from '../measure.js';
import { inboxModule, scaled } from '../options.js';
import { costOf, figure, tableOfResults, whole } from '../report.js';
import { ask } from './admin-client.js';
import { range, startClock, until, withHandlers } from './in-process.js';
import { medianOf, timed } from './timing.js';

const MANY = scaled(100_000);
const DAY_MS = 86_400_000;
const table = tableOfResults('Workflows');

const rateRow = (label, count, time) => [label, `${figure((1000 * count) / time.ms)}/s`, ...costOf(time)];

/** The same calls through the two interfaces of a user's app. */
const interfacesOf = ({ inbox, adminUrl }) => ({
  'from an app': inbox,
  'through the API': {
    emit: (type, payload, options) => ask({ adminUrl }, '/emit', { type, payload, ...options }),
    schedule: (type, payload, options) => ask({ adminUrl }, '/schedule', { type, payload, ...options }),
    unschedule: (type, key) => ask({ adminUrl }, '/unschedule', { type, key }),
  },
});

/** Makes `count` calls, one at a time. */
async function callsRow(label, database, count, call) {
  const clock = startClock(database);
  const ms = await medianOf(count, (n) => timed(() => call(n)));
  return [label, `${figure(ms)} ms`, ...costOf(clock(count))];
}

const timerHandlers = (watch) => ({
  setter: {
    on: 'app:set',
    handle({ id, payload: { keys, call } }, context) {
      watch.call();
      for (const key of keys) {
        if (call === 'unschedule') context.unschedule('app:timer', key);
        else context[call]('app:timer', { key }, { key: call === 'emit' ? id : key, delayMs: DAY_MS });
      }
    },
  },
  timer: { on: 'app:timer', handle() {} },
});

const timers = (postgres) =>
  withHandlers(postgres, timerHandlers, async (tools) => {
    const { database, watch, none, enqueueAtOnce } = tools;
    async function inJobs(call, keys, keysPerJob = 1) {
      const jobs = range(Math.ceil(keys.length / keysPerJob)).map((n) => ({
        call,
        keys: keys.slice(n * keysPerJob, (n + 1) * keysPerJob),
      }));
      await enqueueAtOnce('app:set', jobs);
      return watch.read(jobs.length, () => none(`handler = 'setter'`));
    }
    const rows = [];
    const calls = scaled(300);
    const large = JSON.parse(portalOfSize(100_000));
    for (const size of [scaled(2_000), MANY]) {
      const among = `among ${whole(size)} timers`;
      await inJobs('schedule', range(size), Math.ceil(size / 2_000));

      const keys = range(scaled(2_000)).map((n) => Math.floor((n * size) / scaled(2_000)));
      for (const [where, app] of Object.entries(interfacesOf(tools))) {
        const add = async (what, count, call) =>
          rows.push(await callsRow(`${what} ${where}, ${among}`, database, count, call));
        const schedule = (payload) => (n) => app.schedule('app:timer', payload, { key: keys[n], delayMs: DAY_MS });
        await add('`unschedule`', calls, (n) => app.unschedule('app:timer', keys[n]));
        // The timed calls must each replace a timer.
        for (const n of range(calls)) await schedule({})(n);
        await add('`schedule`', calls, schedule({}));
        if (size !== MANY) continue;
        const emit = (payload) => () => app.emit('app:timer', payload, { key: crypto.randomUUID(), delayMs: DAY_MS });
        await add('`emit`', calls, emit({}));
        await add('`emit` of 100 KB', scaled(50), emit(large));
        await add('`schedule` of 100 KB', scaled(50), schedule(large));
      }
      for (const call of ['schedule', 'unschedule', 'emit'])
        rows.push(rateRow(`Jobs that call \`${call}\`, ${among}`, keys.length, await inJobs(call, keys)));
    }
    return rows;
  });

function joins(postgres) {
  let read = 0;
  const partOf = (group) => ['app:posted', {}, { key: `${group.id}/${group.part}`, group: { kind: 'run', ...group } }];
  const handlersFor = (watch) => ({
    row: {
      on: 'app:row',
      handle({ payload }, { emit }) {
        watch.call();
        emit(...partOf(payload));
      },
    },
    run: {
      on: 'app:run.complete',
      async handle(_event, { parts }) {
        for await (const _part of parts()) read++;
      },
    },
  });
  /** `count` parts, in joins of `of` parts. */
  function partsOf(count, of) {
    const name = crypto.randomUUID();
    read = 0;
    return range(Math.ceil(count / of) * of).map((n) => ({ id: `${name}-${Math.floor(n / of)}`, part: n % of, of }));
  }
  return withHandlers(postgres, handlersFor, async (tools) => {
    const { database, watch, enqueueAtOnce } = tools;
    async function inJobs(count, of) {
      const parts = partsOf(count, of);
      await enqueueAtOnce('app:row', parts);
      const time = await watch.read(parts.length, () => until(() => read === parts.length));
      return rateRow(`Parts that jobs emit, in joins of ${whole(of)}, with reading them`, parts.length, time);
    }
    await inJobs(scaled(1_000), 3);
    const rows = [];
    for (const of of [3, scaled(1_000), scaled(10_000)]) rows.push(await inJobs(Math.max(of, scaled(3_000)), of));
    for (const [where, app] of Object.entries(interfacesOf(tools))) {
      for (const of of [3, scaled(1_000)]) {
        const parts = partsOf(Math.max(of, scaled(300)), of);
        const label = `A part ${where}, in joins of ${whole(of)}`;
        rows.push(await callsRow(label, database, parts.length, (n) => app.emit(...partOf(parts[n]))));
        await until(() => read === parts.length);
      }
    }
    return rows;
  });
}

function quietKey(postgres) {
  let onQuiet;
  const handle = ({ payload }) => (payload === 'quiet' ? onQuiet() : sleep(20));
  const handlers = { h: { on: 'app:x', partition: { key: ({ payload }) => payload }, handle } };
  return withHandlers(
    postgres,
    () => handlers,
    async (tools) => {
      await tools.enqueue('app:x', Array(MANY).fill('flood'));
      const keyingMs = await timed(() => tools.none(`state = 'ready'`));
      const rows = [
        [
          `Until a backlog of ${whole(MANY)} has its partitions, after its last event is stored`,
          `${whole(keyingMs)} ms`,
        ],
      ];
      for (const [where, app] of Object.entries(interfacesOf(tools))) {
        const waits = [];
        while (waits.length < scaled(20)) {
          const started = new Promise((resolve) => {
            onQuiet = resolve;
          });
          waits.push(await timed(() => app.emit('app:x', 'quiet', { key: crypto.randomUUID() }).then(() => started)));
          // The next job must come at any moment between two polls.
          await sleep(Math.random() * 200);
        }
        rows.push([
          `The wait of a quiet key's job ${where}, beside that backlog of calls of 20 ms: the median, and the longest of ${waits.length}`,
          `${whole(quantile(waits, 0.5))} ms and ${whole(Math.max(...waits))} ms`,
        ]);
      }
      return rows;
    },
  );
}

async function partitionBacklogs(postgres) {
  const key = ({ payload }) => payload;
  const twoAtATime = { partition: { key, concurrency: 2 } };
  const shapes = [
    ['serial keys, 1,000 keys', 1_000, { serialKey: key }],
    ['partitions, 1,000 keys', 1_000, twoAtATime],
    ['partitions, one key', 1, { partition: { key } }],
    ['partitions, a key for each job', Infinity, twoAtATime],
    [
      'partitions with a rate limit, a key for each job',
      Infinity,
      { partition: { key, rateLimit: { max: 5, perMs: 1_000 } } },
    ],
  ];
  const rows = [];
  for (const [label, keys, options] of shapes) {
    const handlersFor = (watch) => ({ h: { on: 'app:x', handle: watch.call, ...options } });
    await withHandlers(postgres, handlersFor, async ({ watch, none, enqueueAtOnce }) => {
      for (const count of [2_000, 50_000].map(scaled)) {
        await enqueueAtOnce(
          'app:x',
          range(count).map((n) => n % keys),
        );
        rows.push(
          rateRow(`Draining ${whole(count)} jobs: ${label}`, count, await watch.read(count, () => none('true'))),
        );
      }
    });
  }
  return rows;
}

async function cron(postgres) {
  const rows = [];
  for (const count of [1, scaled(1_000)]) {
    const lags = [];
    const handle = ({ payload }) => lags.push(Date.now() - Date.parse(payload.scheduledAt));
    const handler = { cron: '*/3 * * * * *', timeZone: 'Europe/Berlin', handle };
    const handlers = Object.fromEntries(range(count).map((n) => [`h${n}`, handler]));
    const time = await withHandlers(
      postgres,
      () => handlers,
      async ({ database }) => {
        // The first ticks can be late because of the start itself.
        await until(() => lags.length >= count);
        const clock = startClock(database);
        lags.length = 0;
        await until(() => lags.length >= 2 * count);
        return clock(lags.length);
      },
    );
    rows.push([
      `How late the ticks start, with ${whole(count)} cron ${count === 1 ? 'handler' : 'handlers that have the same time'}: the median, and the latest`,
      `${whole(quantile(lags, 0.5))} ms and ${whole(Math.max(...lags))} ms`,
      // With one handler, nearly all the CPU time is that of an idle process.
      ...(count > 1 ? costOf(time) : []),
    ]);
  }
  return rows;
}

async function alerts(postgres) {
  const { notify } = await import(inboxModule('recipes/index.js'));
  let posts = 0;
  const chat = createServer((request, response) => request.resume().on('end', () => response.end(String(++posts))));
  const url = `http://127.0.0.1:${await listenOnLoopback(chat)}/`;
  const handlersFor = (watch) => ({
    broken: {
      on: 'app:x',
      maxAttempts: 1,
      handle() {
        watch.call();
        throw new Error('A made-up failure.');
      },
    },
    // The default limit would make the second alert wait for a minute.
    alert: notify({ url, on: 'inbox:job.dead', rateLimit: { max: 1, perMs: 100 } }),
  });
  return withHandlers(postgres, handlersFor, async ({ watch, none, enqueueAtOnce }) => {
    const rows = [];
    for (const count of [1, scaled(10_000)]) {
      posts = 0;
      await enqueueAtOnce('app:x', range(count));
      const time = await watch.read(count, () => until(() => posts > 0).then(() => none(`state <> 'dead'`)));
      rows.push([
        `From the first failure until \`notify\` has reported ${whole(count)} dead ${count === 1 ? 'job' : 'jobs'}`,
        `${whole(time.ms)} ms; alerts: ${posts}`,
        ...(count > 1 ? costOf(time) : []),
      ]);
    }
    return rows;
  }).finally(() => chat.close());
}

export const WORKFLOWS = {
  timers: { table, run: timers, takesSeconds: 35 },
  joins: { table, run: joins, takesSeconds: 15 },
  'quiet-key': { table, run: quietKey, takesSeconds: 17 },
  'partition-backlogs': { table, run: partitionBacklogs, takesSeconds: 35 },
  cron: { table, run: cron, takesSeconds: 20 },
  notify: { table, run: alerts, takesSeconds: 10 },
};
