// Measurements of the inbox against itself. Each returns rows of a label and a figure.
import { execFileSync } from 'node:child_process';
import { runSteps } from '../dist/admin/operations/run-steps.js';
import { query } from '../test/support/postgres.js';
import { adminApi, TOKEN } from '../test/support/sender.js';
import { eventually, sleep } from '../test/support/wait.js';
import { portalOfSize } from './bodies.js';
import { CONTENDERS } from './contenders.js';
import { fillHistory } from './fill.js';
import { prepare } from './load.js';
import { drained, measureLoad, probe, quantile, withDatabase, withServer } from './measure.js';
import { WARM_UP_SECONDS } from './scenarios.js';

const US = 'webhook-inbox';

const whole = (value) => Math.round(value).toLocaleString('en-US');

async function medianOf(count, measure) {
  const values = [];
  while (values.length < count) values.push(await measure());
  return quantile(values, 0.5);
}

async function timed(action) {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

const withInbox = (postgres, use) =>
  withDatabase(postgres, (url) => withServer([US, url], (server) => use(server, url)));

async function rateOf(server, url, seconds) {
  return (await measureLoad(US, [server], url, [prepare('small', { seconds })], { connections: 64, seconds })).rate;
}

async function warmRate(server, url, { rounds, seconds }) {
  await rateOf(server, url, WARM_UP_SECONDS);
  return medianOf(rounds, () => rateOf(server, url, seconds));
}

const shareOf = (rate, empty) => `${whole(rate)}/s, ${whole((100 * rate) / empty)}% of ${whole(empty)}/s when empty`;

const stored = (postgres, options) =>
  withInbox(postgres, async (server, url) => {
    const empty = await warmRate(server, url, options);
    const [{ bytes }] = await query(
      url,
      `select sum(pg_total_relation_size(relid)) / (select count(*) from webhook_inbox.events) as bytes
       from pg_stat_user_tables where relname in ('events', 'done_jobs')`,
    );
    const [{ size }] = await query(url, 'select avg(size) as size from webhook_inbox.events');
    await fillHistory(url, 2_000_000);
    return [
      ['With 2,000,000 events stored', shareOf(await warmRate(server, url, options), empty)],
      [`Bytes stored per event of ${whole(size)} bytes, with one done job`, whole(bytes)],
    ];
  });

const endurance = (postgres, options) =>
  withInbox(postgres, async (server, url) => {
    const empty = await warmRate(server, url, options);
    const long = await rateOf(server, url, 600);
    const after = await medianOf(options.rounds, () => rateOf(server, url, options.seconds));
    return [
      ['Over ten minutes of full load', shareOf(long, empty)],
      ['Right after them', shareOf(after, empty)],
      ['Peak memory over them', `${whole((await server.report()).peakMb)} MB`],
    ];
  });

const sizes = (postgres) =>
  withInbox(postgres, async (server, url) => {
    const rows = [];
    for (const megabytes of [3, 30]) {
      const template = portalOfSize(megabytes * 1e6);
      const ms = await medianOf(9, () => probe(server.url, template).finally(() => drained(US, url)));
      rows.push([
        `Answering a ${megabytes} MB body`,
        `${whole(ms)} ms, ${((ms * 1e6) / template.length).toFixed(1)} ns per byte`,
      ]);
    }
    return rows;
  });

const startUp = (postgres) =>
  withInbox(postgres, async (_server, url) => [
    [
      'From start to ready',
      `${whole(await medianOf(5, () => withServer([US, url], async ({ readyMs }) => readyMs)))} ms`,
    ],
    [
      '`--help`',
      `${whole(await medianOf(9, () => timed(() => execFileSync(process.execPath, [CONTENDERS[US].script, '--help']))))} ms`,
    ],
  ]);

async function timePages({ adminUrl }) {
  const signIn = await fetch(`${adminUrl}/sign-in`, {
    method: 'POST',
    body: new URLSearchParams({ token: TOKEN }),
    redirect: 'manual',
  });
  const headers = { cookie: signIn.headers.getSetCookie()[0].split(';')[0], authorization: `Bearer ${TOKEN}` };
  const [{ id }] = await adminApi(adminUrl).items('/events?state=dead');
  const filters = [
    '',
    'type=portal:generation',
    'source=talonic',
    'until=20d',
    'since=1h',
    'state=dead',
    'state=pending',
    'state=done&handler=first',
    'state=dead&type=portal:generation',
  ];
  const listings = ['/events', '/jobs', '/api/events', '/api/jobs'].flatMap((path) =>
    filters.map((filter) => `${path}?${filter}`),
  );
  const paths = [
    '/',
    '/?period=week',
    `/events/${id}`,
    '/dead',
    '/held',
    '/groups',
    '/api/status',
    '/api/held',
    '/metrics',
    ...listings,
  ];
  const times = [];
  for (const path of paths) {
    const load = async () => {
      const response = await fetch(adminUrl + path, { headers });
      if (!response.ok) throw new Error(`${path} answered ${response.status}: ${await response.text()}`);
      await response.text();
    };
    times.push({ path, ms: await medianOf(5, () => timed(load)) });
  }
  return times.sort((a, b) => b.ms - a.ms);
}

const admin = (postgres) =>
  withInbox(postgres, async (server, url) => {
    await fillHistory(url, 1_000_000, 10);
    const api = adminApi(server.adminUrl);
    const times = await timePages(server);
    const step = (path, filter) => runSteps(async (cursor) => (await api(path, { ...filter, cursor })).body);
    const searchMs = await timed(() => step('/erase', { containing: 'no such text', dryRun: true }));
    const missedMs = await timed(() => step('/replay', { state: 'missed', handler: 'first', dryRun: true }));

    const answers = [];
    let replayed;
    const replayMs = timed(async () => (replayed = await step('/replay', {})));
    while (!replayed) answers.push(await probe(server.url).finally(() => sleep(10)));
    await eventually(async () => (await server.report()).handled >= replayed.count, 120_000);
    return [
      [
        `The slowest of ${times.length} pages and listings, with 1,000,000 events`,
        `${whole(times[0].ms)} ms (\`${times[0].path}\`)`,
      ],
      [
        'Their median',
        `${whole(
          quantile(
            times.map(({ ms }) => ms),
            0.5,
          ),
        )} ms`,
      ],
      ['Searching all 1,000,000 bodies', `${(searchMs / 1000).toFixed(1)} s`],
      ['Finding that a handler has missed none of them', `${whole(missedMs)} ms`],
      [
        `Replaying ${whole(replayed.count)} dead jobs`,
        `${((await replayMs) / 1000).toFixed(1)} s; the slowest of ${answers.length} deliveries meanwhile took ${whole(Math.max(...answers))} ms`,
      ],
    ];
  });

export const SOLO = { sizes, 'start-up': startUp, admin, stored, endurance };
