import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';

import { bodyOf, signedRequest } from '../../dist/sources/compose.js';
import { makeKey } from '../../dist/sources/keys.js';
import { verifierFor } from '../../dist/sources/verifier.js';
import { commitDeliveries } from '../../dist/store/events/deliveries.js';
import { inStatements, toDelivery } from '../../dist/store/events/emitted.js';
import { query } from '../../test/support/postgres.js';
import { prepare, sendLoad } from '../load.js';
import { handled, withDatabase, withServer } from '../measure.js';
import { drain, fillQueue, sendAtLeast, WARM_UP_SECONDS } from '../scenarios.js';
import { rateAfterWarmUp, shareOf, signBoth, timed, US, warmRate, whole, withInbox } from './timing.js';

const WAITING = 100_000;

async function emitMany(url, name, delayMs) {
  const pool = new pg.Pool({ connectionString: url });
  const events = Array.from({ length: WAITING }, (_, key) =>
    toDelivery({ type: `app:${name}`, payload: { key }, key, delayMs }),
  );
  for (const deliveries of inStatements(events)) await commitDeliveries(pool, deliveries);
  await pool.end();
}

const waiting = (postgres, options) =>
  withInbox(
    postgres,
    async (server, url) => {
      const usual = await warmRate(server, url, options);
      await emitMany(url, 'timer', 86_400_000);
      const besideTimers = await warmRate(server, url, options);
      await emitMany(url, 'limited');
      const besideBacklog = await warmRate(server, url, options);

      const done = async () =>
        Number((await query(url, `select count(*) from webhook_inbox.done_jobs where handler = 'slow'`))[0].count);
      const before = await done();
      await sleep(20_000);
      return [
        ['Beside 100,000 timers that are not due', shareOf(besideTimers, usual)],
        ['And beside a rate-limited backlog of 100,000', shareOf(besideBacklog, usual)],
        ['Calls of that handler in 20 s, of the 1,000 that its limit allows', whole((await done()) - before)],
      ];
    },
    'limited',
  );

const unverified = (postgres) =>
  withDatabase(postgres, async (url) => {
    const count = async () => Number((await query(url, 'select count(*) from webhook_inbox.unverified'))[0].count);
    await withServer([US, url, 'light', { WEBHOOK_PRIVATE_KEY: 'whk_wrong' }], (server) =>
      sendAtLeast(server.url, 50_000, { refused: true, connections: 8 }),
    );
    const kept = await count();
    const ms = await timed(() => withServer([US, url], (server) => handled(kept, US, [server], url)));
    return [
      [`Letting in and handling ${whole(kept)} unverified deliveries, from the start`, `${(ms / 1000).toFixed(1)} s`],
    ];
  });

async function flood(postgres, { seconds }) {
  const length = WARM_UP_SECONDS + seconds + 1;
  const signed = signBoth(seconds);
  const forgeries = prepare('small', { seconds: length, key: 'whk_forged' });
  const signedRate = (env) =>
    withInbox(
      postgres,
      async (server, url) => {
        const flooding = sendLoad(server.url, forgeries, { connections: 32, seconds: length, refused: true });
        return rateAfterWarmUp(server, url, signed, seconds).finally(() => flooding);
      },
      'light',
      env,
    );
  const [sealing, refusing] = [await signedRate({}), await signedRate({ UNVERIFIED_MAX_BYTES: '0' })];
  return [['Signed deliveries in a flood of forgeries, against keeping none of those', shareOf(sealing, refusing)]];
}

async function pool(postgres) {
  const rateWith = (work) =>
    withDatabase(postgres, async (url) => {
      const jobs = await fillQueue(US, url, work, (receiver) => sendAtLeast(receiver, 15_000));
      return (await drain(US, url, work, jobs)).rate;
    });
  return [
    ['Jobs that insert through `ctx.pg`, against `ctx.db`', shareOf(await rateWith('pool'), await rateWith('insert'))],
  ];
}

async function tracing(postgres, options) {
  const rateWith = (env) => withInbox(postgres, (server, url) => warmRate(server, url, options), 'light', env);
  const traced = await rateWith({ NODE_OPTIONS: `--import ${new URL('../tracing.js', import.meta.url)}` });
  return [['With an SDK that records every span', shareOf(traced, await rateWith({}))]];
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

export const FEATURES = { waiting, unverified, flood, pool, tracing, signatures };
