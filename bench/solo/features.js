import { bodyOf, signedRequest } from '../../dist/sources/compose.js';
import { makeKey } from '../../dist/sources/keys.js';
import { verifierFor } from '../../dist/sources/verifier.js';
import { query } from '../../test/support/postgres.js';
import { sleep } from '../../test/support/wait.js';
import { compare } from '../compare.js';
import { US, withServer } from '../contenders.js';
import { prepareLoad, sendAtLeast } from '../load.js';
import { drain, fillQueue, handled, measureLoad, measureWarm } from '../measure.js';
import { OPTIONS, scaled } from '../options.js';
import { withDatabase } from '../postgres.js';
import { inSeconds, tableOfResults, whole } from '../report.js';
import { LARGE, underLoad } from '../scenarios.js';
import { BAD_CONDITIONS } from './cliffs.js';
import { range, withInboxOn } from './in-process.js';
import { shareRow, timed, withInbox } from './timing.js';

const WAITING = scaled(100_000);

export const FEATURE_COSTS = tableOfResults('What features cost');

const countOf = async ({ url }, rows) => (await query(url, `select count(*)::int from webhook_inbox.${rows}`))[0].count;

const waiting = (postgres) =>
  withInbox(postgres, { work: 'limited' }, async (server) => {
    const { database } = server;
    async function measureBeside(type, options) {
      await withInboxOn(database, {}, ({ enqueue }) => enqueue(type, range(WAITING), options));
      return measureLoad([server]);
    }
    const usual = await measureWarm([server]);
    const besideTimers = await measureBeside('app:timer', { delayMs: 86_400_000 });
    const besideBacklog = await measureBeside('app:limited');

    const done = () => countOf(database, `done_jobs where handler = 'slow'`);
    const before = await done();
    await sleep(OPTIONS.seconds * 1000);
    return [
      shareRow(`Beside ${whole(WAITING)} timers that are not due`, besideTimers, usual),
      shareRow(`And beside a rate-limited backlog of ${whole(WAITING)}`, besideBacklog, usual),
      [`Calls of that handler in ${OPTIONS.seconds} s, under a limit of 50 a second`, whole((await done()) - before)],
    ];
  });

const unverified = (postgres) =>
  withDatabase(postgres, async (database) => {
    await withServer(database, { env: { WEBHOOK_PRIVATE_KEY: 'whk_wrong' } }, (server) =>
      sendAtLeast(server, scaled(50_000), { refused: true, connections: 8 }),
    );
    const kept = await countOf(database, 'unverified');
    const ms = await timed(() => withServer(database, {}, (server) => handled(kept, [server])));
    return [[`Letting in and handling ${whole(kept)} unverified deliveries, from the start`, inSeconds(ms)]];
  });

async function flood(postgres) {
  const measureWith = (env) =>
    withInbox(postgres, { env }, async (server) => {
      const forgeries = { key: 'whk_forged', connections: 32, seconds: OPTIONS.seconds + 8, refused: true };
      const sendForgeries = prepareLoad(server, forgeries);
      const measuring = measureWarm([server]);
      return (await Promise.all([measuring, sendForgeries(measuring)]))[0];
    });
  const [keeping, refusing] = [await measureWith({}), await measureWith({ UNVERIFIED_MAX_BYTES: '0' })];
  return [shareRow('Signed deliveries in a flood of forgeries, against keeping none of those', keeping, refusing)];
}

async function pool(postgres) {
  const drainWith = (work) =>
    withDatabase(postgres, async (database) => {
      const jobs = await fillQueue(database, { work }, (receiver) => sendAtLeast(receiver, scaled(8_000)));
      return drain(database, { work }, jobs);
    });
  return [
    shareRow('Jobs that insert through `ctx.pg`, against `ctx.db`', await drainWith('pool'), await drainWith('insert')),
  ];
}

async function tracing(postgres) {
  const measureWith = (env) => withInbox(postgres, { env }, (server) => measureWarm([server]));
  const traced = await measureWith({ NODE_OPTIONS: `--import ${new URL('../tracing.js', import.meta.url)}` });
  return [shareRow('With an SDK that records every span', traced, await measureWith({}))];
}

async function mounted(postgres) {
  const rows = [];
  const hosts = { 'inbox.fetch': 'Hono', 'inbox.router': 'Express' };
  for (const [size, load] of [
    ['1 KB', {}],
    ['100 KB', LARGE],
  ]) {
    const contenders = [US, ...Object.keys(hosts)];
    const medians = await compare(postgres, {
      title: `In an app, ${size}`,
      measure: underLoad(load),
      contenders,
      rounds: 1,
    });
    for (const [name, host] of Object.entries(hosts))
      rows.push(shareRow(`\`${name}\` in ${host} at ${size}, against \`serve\``, medians[name], medians[US]));
  }
  return rows;
}

async function signatures() {
  const names = [
    'portal',
    'talonic',
    'stripe',
    'github',
    'shopify',
    'slack',
    'twilio',
    'sendgrid',
    'paddle',
    'box',
    'extend',
    'standardWebhooks',
  ];
  const api = await import('../../dist/index.js');
  const publicUrl = 'https://hooks.example.com';
  return names.map((name) => {
    const source = api[name]({ secretEnv: 'KEY' });
    const key = makeKey(source);
    const verifier = verifierFor(source, { keys: [key], publicUrl });
    // The first size is the warm-up.
    const [, ...micros] = [1_000, 1_000, 10_000].map((bytes) => {
      const body = bodyOf(source, { text: 'x'.repeat(bytes) });
      const { headers, urlSuffix } = signedRequest(source, key, body, {
        url: `${publicUrl}/webhooks/${name}`,
        isReal: false,
        event: Object.keys(source.events)[0],
      });
      const path = `/webhooks/${name}${urlSuffix}`;
      const startedAt = performance.now();
      for (let n = 0; n < 2_000; n++) {
        if (!verifier.verify(verifier.read({ headers, arrivedAt: Date.now(), path }), body, path))
          throw new Error(`${name} did not verify.`);
      }
      return whole((performance.now() - startedAt) / 2);
    });
    return [`Verifying 1 KB and 10 KB from ${name}`, `${micros.join(' and ')} µs`];
  });
}

export const FEATURES = {
  fetch: { table: FEATURE_COSTS, run: mounted, takesSeconds: 40 },
  waiting: { table: BAD_CONDITIONS, run: waiting, takesSeconds: 25 },
  unverified: { table: BAD_CONDITIONS, run: unverified, takesSeconds: 12 },
  flood: { table: BAD_CONDITIONS, run: flood, takesSeconds: 18 },
  pool: { table: FEATURE_COSTS, run: pool, takesSeconds: 14 },
  tracing: { table: FEATURE_COSTS, run: tracing, takesSeconds: 15 },
  signatures: { table: FEATURE_COSTS, run: signatures, takesSeconds: 2 },
};
