// Sends events through crashes of replicas and of Postgres, then counts what the handlers' own tables hold.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import fc from 'fast-check';
import { CLI } from '../support/child.js';
import { freePort } from '../support/net.js';
import { query, startPostgres } from '../support/postgres.js';
import { portalBody, SECRETS, signatureFor } from '../support/sender.js';
import { eventually, sleep } from '../support/wait.js';
import { LIMIT, PARTITION_LIMIT, PARTS, SET_SIZE } from './handlers.js';
import { sabotagedCopy } from './sabotage.js';

const DEFAULTS = { events: 200_000, kills: 50, freezes: 10, crashes: 5, seed: 1 };
const LEASE_SECONDS = 2;
const SENDERS = 48;
const MAX_TRIES = 2_000;

const { values } = parseArgs({
  options: {
    ...Object.fromEntries([...Object.keys(DEFAULTS), 'sabotage'].map((name) => [name, { type: 'string' }])),
    encrypted: { type: 'boolean' },
  },
});
const { events, kills, freezes, crashes, seed } = Object.fromEntries(
  Object.entries(DEFAULTS).map(([name, value]) => [name, Number(values[name] ?? value)]),
);

const cwd = mkdtempSync(join(tmpdir(), 'inbox-soak-'));
if (events % SET_SIZE !== 0) throw new Error(`--events must be a multiple of ${SET_SIZE}.`);
const sets = events / SET_SIZE;
const STEPS = { handled: events, batched: events, posted: sets, joined: sets * PARTS, rung: sets, partitioned: sets };
mkdirSync(join(cwd, 'handlers'));
for (const step of [...Object.keys(STEPS), 'passed'])
  writeFileSync(
    join(cwd, `handlers/${step}.mjs`),
    `export { ${step} as default } from '${new URL('handlers.js', import.meta.url)}';`,
  );
const command = values.sabotage ? sabotagedCopy(values.sabotage, cwd) : CLI;
// The harder case: unless the inbox insists, this server acknowledges commits that a crash loses.
const postgres = await startPostgres({ synchronous_commit: 'off' });
const rowsOf = (text) => query(postgres.url, text);
const encryption = values.encrypted && { ENCRYPTION_KEY: randomBytes(32).toString('base64') };

function keepRunning(replica) {
  const env = {
    ...SECRETS,
    ...encryption,
    DATABASE_URL: postgres.url,
    HOST: '127.0.0.1',
    PORT: replica.port,
    ADMIN_PORT: 0,
    LEASE_SECONDS,
  };
  replica.child = spawn(process.execPath, [command, 'serve'], { cwd, env, stdio: 'ignore' }).once('exit', () =>
    keepRunning(replica),
  );
  return replica;
}
const replicas = [await freePort(), await freePort(), await freePort()].map((port) => keepRunning({ port }));
process.on('exit', () => {
  for (const { child } of replicas) child.kill('SIGKILL');
  rmSync(cwd, { recursive: true, force: true });
});

const agent = new Agent({ keepAlive: true });
const statusOf = ({ port }, path, body) =>
  new Promise((resolve) => {
    const options = {
      host: '127.0.0.1',
      port,
      path,
      agent,
      timeout: 1_000,
      ...(body && { method: 'POST', headers: signatureFor('portal', body) }),
    };
    const sent = request(options, (response) => resolve(response.resume().on('error', () => {}).statusCode));
    sent
      .on('timeout', () => sent.destroy())
      .on('error', () => resolve(0))
      .end(body);
  });
const whenReady = (replica) => eventually(async () => (await statusOf(replica, '/readyz')) === 200, 120_000, 100);

const FAULTS = {
  kill: (replica) => replica.child.kill('SIGKILL'),
  async freeze({ child }) {
    child.kill('SIGSTOP');
    await sleep((LEASE_SECONDS + 2) * 1000);
    child.kill('SIGCONT');
  },
  crash: () => postgres.crash().then(postgres.start),
};
const kinds = [...Array(kills).fill('kill'), ...Array(freezes).fill('freeze'), ...Array(crashes).fill('crash')];
const plan = fc
  .sample(fc.noBias(fc.record({ at: fc.nat(events - 1), victim: fc.nat(replicas.length - 1) })), {
    seed,
    numRuns: kinds.length,
  })
  .map((fault, index) => ({ ...fault, kind: kinds[index] }))
  .sort((a, b) => a.at - b.at);

let next = 0;
let retries = 0;
let struck = 0;

async function strike() {
  for (const { at, victim, kind } of plan) {
    await eventually(() => next >= at, 600_000, 5);
    await whenReady(replicas[victim]);
    await FAULTS[kind](replicas[victim]);
    struck++;
  }
}

async function send() {
  while (next < events) {
    // Senders slow down rather than outrun the faults, so that each fault meets traffic.
    if (next > (plan[struck + 1]?.at ?? events)) await sleep(100);
    if (next >= events) return;
    const n = next++;
    const body = portalBody({ eventId: `event-${n}` });
    for (
      let tries = 0;
      (await statusOf(replicas[(n + tries) % replicas.length], '/webhooks/portal', body)) !== 200;
      tries++
    ) {
      if (tries === MAX_TRIES) throw new Error(`Event ${n} was never accepted.`);
      retries++;
      if (tries >= replicas.length - 1) await sleep(100);
    }
  }
}

await Promise.all(replicas.map(whenReady));
const startedAt = Date.now();
await Promise.all([strike(), ...Array.from({ length: SENDERS }, send)]);
const WAITS_LONG = `not_before > now() + interval '1 hour'`;
await eventually(
  async () =>
    (await rowsOf(`select from webhook_inbox.jobs where state <> 'dead' and (${WAITS_LONG}) is not true limit 1`))
      .length === 0,
  600_000,
  500,
);
// A replica that has just been thawed may still be trying to commit.
await sleep(1_000);

const counts = [];
for (const [step, expected] of Object.entries(STEPS)) {
  const [{ rows, keys }] = await rowsOf(`select count(*)::int as rows, count(distinct key)::int as keys from ${step}`);
  counts.push({ step, expected, lost: expected - keys, doubled: rows - keys });
}
const [lost, doubled] = ['lost', 'doubled'].map((field) => counts.reduce((sum, count) => sum + count[field], 0));

const calls = readFileSync(join(cwd, 'calls'), 'utf8')
  .trim()
  .split('\n')
  .map((line) => line.split(' '));
const countDistinct = (fields) => new Set(calls.map((call) => call.slice(0, fields).join())).size;
const extraKeys = countDistinct(3) - countDistinct(2);
let overLimit = 0;
for (const name of new Set(calls.map(([limit]) => limit))) {
  const { max, perMs } = name === 'posted' ? LIMIT : PARTITION_LIMIT;
  const starts = calls.flatMap(([limit, , , micros]) => (limit === name ? micros / 1000 : [])).sort((a, b) => a - b);
  overLimit += starts.slice(max).filter((time, index) => time - starts[index] < perMs).length;
}
const [{ staleTimers }] = await rowsOf(
  `select count(*)::int as "staleTimers" from webhook_inbox.jobs where ${WAITS_LONG}`,
);
const [{ rerun }] = await rowsOf('select count(*)::int as rerun from webhook_inbox.done_jobs where attempts > 1');
const [{ plainBodies }] = await rowsOf(
  `select count(*)::int as "plainBodies" from webhook_inbox.events where position('event-' in body) > 0`,
);
await postgres.remove();
console.log(
  `${events} events, ${kills} kills, ${freezes} freezes, ${crashes} Postgres crashes, seed ${seed}, ${Math.round((Date.now() - startedAt) / 1000)} s`,
);
console.log(`${retries} deliveries sent again, ${rerun} jobs run again`);
for (const { step, expected, ...count } of counts)
  console.log(`${step}: of ${expected}, lost ${count.lost} and doubled ${count.doubled}`);
console.log(
  `${calls.length} outside calls: ${extraKeys} under a second idempotency key, ${overLimit} over a rate limit`,
);
console.log(`${staleTimers} timers still wait although they should have been replaced`);
if (encryption) console.log(`${plainBodies} bodies are stored unencrypted`);
console.log(`${lost} lost, ${doubled} doubled`);
process.exit(lost + doubled + extraKeys + overLimit + staleTimers + (encryption ? plainBodies : 0) === 0 ? 0 : 1);
