import { randomUUID } from 'node:crypto';
import { Agent, request } from 'node:http';
import pg from 'pg';
import { query } from '../test/support/postgres.js';
import { sign } from '../test/support/sender.js';
import { eventually, sleep } from '../test/support/wait.js';
import { HOLE, portalOfSize, SHAPES } from './bodies.js';
import { CONTENDERS, withServer } from './contenders.js';
import { prepareLoad } from './load.js';
import { OPTIONS, scaled } from './options.js';
import { callsPerEvent, writesRows } from './work-kinds.js';

const PROBE_EVERY_MS = 100;
const DRAIN_MS = 180_000;
// Node's CPU time for each event stops falling after about this many events.
const WARM_UP_EVENTS = 4_000;
const WARM_UP_SECONDS = 4;
const FIRST_SENDING_SHARE = 0.25;
// A contender that keeps up still needs about this long for its last jobs.
const USUAL_TAIL_MS = 100;

export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.floor((values.length - 1) * share + 0.5)];
export const sum = (values) => values.reduce((total, value) => total + value, 0);

const agent = new Agent({ keepAlive: true });
const probeTemplate = portalOfSize(1_000);

/** Sends one delivery that carries its time of sending, for the handler to read. Resolves to the answer time. */
export function probe(url, template = probeTemplate) {
  const body = template
    .replace(HOLE, randomUUID())
    .replace('"metadata":{', `"metadata":{"sentAt":"${process.hrtime.bigint()}",`);
  const headers = { 'content-type': 'application/json', 'x-signature': sign(body) };
  const startedAt = performance.now();
  return new Promise((resolve, reject) => {
    request(`${url}/webhooks/portal`, { method: 'POST', headers, agent }, (response) => {
      response.resume();
      if (response.statusCode === 200) resolve(performance.now() - startedAt);
      else reject(new Error(`A delivery was answered with ${response.statusCode}.`));
    })
      .on('error', reject)
      .end(body);
  });
}

export async function drained({ name, database }) {
  const client = new pg.Client(database.url);
  await client.connect();
  const empty = async () => (await client.query(CONTENDERS[name].unfinished)).rowCount === 0;
  await eventually(empty, DRAIN_MS, 10).finally(() => client.end());
}

const reportsOf = (servers, finishing) => Promise.all(servers.map((server) => server.report(finishing)));
const totalOf = (reports, field) => sum(reports.map((report) => report[field]));

/** The processes are asked before the database, because searching a large queue takes time from draining it. */
export async function handled(count, servers) {
  const deadline = Date.now() + DRAIN_MS;
  while (totalOf(await reportsOf(servers, true), 'handled') < count) {
    if (Date.now() > deadline) throw new Error(`${servers[0].name} did not handle its jobs in ${DRAIN_MS} ms.`);
    await sleep(20);
  }
  await drained(servers[0]);
}

async function checkRows({ name, work, database }, count) {
  if (!writesRows(work)) return;
  const [{ rows }] = await query(database.url, 'select count(*)::int as rows from results');
  if (rows < count) throw new Error(`${name} wrote ${rows} rows for ${count} events.`);
}

/**
 * One run of load, timed from its start until the last job's completion is in the database. It takes the options of
 * `prepareLoad`. A function `meanwhile` starts with the load, and the load ends when it has finished.
 *
 * A contender may accept deliveries much faster than it handles them. The load then ends early, so that the whole run
 * takes about `seconds`. The servers' previous run says how early.
 */
export async function measureLoad(servers, { connections = 64, seconds = OPTIONS.seconds, meanwhile, ...load } = {}) {
  const [first] = servers;
  const lanes = servers.length;
  const each = {
    ...load,
    lanes,
    connections: connections / lanes,
    perSecond: load.perSecond && load.perSecond / lanes,
    seconds: load.perSecond || load.repeats ? seconds : seconds * (first.sendingShare ?? FIRST_SENDING_SHARE),
  };
  const senders = servers.map((server, lane) => prepareLoad(server, { ...each, lane }));
  const before = await reportsOf(servers);
  const postgresBefore = first.database.cpuMicros();
  const startedAt = performance.now();
  const until = meanwhile?.();
  const sending = Promise.all(senders.map((send) => send(until)));
  const probes = [];
  while (await Promise.race([sending.then(() => false), sleep(PROBE_EVERY_MS, true)]))
    probes.push(probe(first.url).catch((error) => error));
  const sendingMs = performance.now() - startedAt;
  const results = await sending;
  for (const answer of await Promise.all(probes)) if (answer instanceof Error) throw answer;
  const events = totalOf(results, 'requests') + probes.length;
  await handled(totalOf(before, 'handled') + (load.repeats ? 0 : events * callsPerEvent(first.work)), servers);
  const elapsedMs = performance.now() - startedAt;

  const postgresMicros = (first.database.cpuMicros() - postgresBefore) / events;
  const after = await reportsOf(servers);
  if (!load.perSecond) first.sendingShare = Math.min(1, (sendingMs + USUAL_TAIL_MS) / elapsedMs);
  await checkRows(first, events);
  return {
    events,
    rate: (1000 * events) / elapsedMs,
    p50: results[0].p50,
    p99: results[0].p99,
    toHandler: quantile(after[0].lagsMs.slice(before[0].lagsMs.length), 0.5),
    nodeMicros: (totalOf(after, 'cpuMicros') - totalOf(before, 'cpuMicros')) / events,
    postgresMicros,
    peakMb: Math.max(...after.map(({ peakMb }) => peakMb)),
  };
}

/** Sends load until each process has had enough events for V8 to compile its busy code, or for `mostSeconds`. */
export async function warmUp(servers, load = {}, mostSeconds = WARM_UP_SECONDS) {
  const { warmUpEvents = WARM_UP_EVENTS } = SHAPES[load.shape ?? 'small'];
  let [eventsLeft, secondsLeft] = [scaled(warmUpEvents) * servers.length, mostSeconds];
  // The first run is short, because it is not yet known how long the servers take to handle what they accept. So a
  // second run always follows.
  for (let run = 0; run < 2 || (eventsLeft > 0 && secondsLeft > 0); run++) {
    const { events, rate } = await measureLoad(servers, { ...load, seconds: Math.min(1, OPTIONS.seconds) });
    eventsLeft -= events;
    secondsLeft -= events / rate;
  }
}

export async function measureWarm(servers, load) {
  await warmUp(servers, { ...load, repeats: false });
  return measureLoad(servers, load);
}

/** Fills the queue through a process that runs no handlers. Resolves to what `send` resolves to. */
export const fillQueue = (database, launching, send) =>
  withServer(database, { ...launching, env: { ROLE: 'receiver', BENCH_TUNED: '1' } }, send);

/** Starts a worker on a full queue, and times it from its first job until the last one's completion is in the database. */
export function drain(database, launching, jobs) {
  const postgresBefore = database.cpuMicros();
  return withServer(database, launching, async (server) => {
    // Without statistics of the emitted jobs, pg-boss's fetch takes seconds, which is not what this compares.
    const analyses =
      server.work === 'fanout' ? [300, 1_200].map((ms) => sleep(ms).then(() => query(database.url, 'analyze'))) : [];
    await handled(jobs, [server]);
    const [endedAt, postgresAfter] = [Date.now(), database.cpuMicros()];
    const { handled: count, first, cpuMicros, peakMb } = await server.report();
    await Promise.all(analyses);
    return {
      rate: (1000 * count) / (endedAt - first.at),
      nodeMicros: (cpuMicros - first.cpuMicros) / count,
      postgresMicros: (postgresAfter - postgresBefore) / count,
      peakMb,
    };
  });
}
