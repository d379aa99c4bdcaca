import { randomUUID } from 'node:crypto';
import { Agent, request } from 'node:http';
import pg from 'pg';
import { createDatabase } from '../test/support/postgres.js';
import { sign } from '../test/support/sender.js';
import { eventually, sleep } from '../test/support/wait.js';
import { HOLE, portalOfSize } from './bodies.js';
import { CONTENDERS, launch } from './contenders.js';
import { sendLoad } from './load.js';
import { callsPerEvent } from './work-kinds.js';

const PROBE_EVERY_MS = 100;
const DRAIN_MS = 600_000;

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

export async function drained(name, databaseUrl) {
  const client = new pg.Client(databaseUrl);
  await client.connect();
  const empty = async () => (await client.query(CONTENDERS[name].unfinished)).rowCount === 0;
  await eventually(empty, DRAIN_MS, 10).finally(() => client.end());
}

/** The processes are asked before the database, because searching a large queue takes time from draining it. */
export async function handled(count, name, servers, databaseUrl) {
  const total = async () =>
    sum((await Promise.all(servers.map((server) => server.report()))).map((report) => report.handled));
  await eventually(async () => (await total()) >= count, DRAIN_MS, 20);
  await drained(name, databaseUrl);
}

export async function withDatabase(postgres, use) {
  const database = await createDatabase(postgres.url);
  try {
    return await use(database.url);
  } finally {
    await database.drop();
  }
}

export async function withServer(launching, use) {
  const server = await launch(...launching);
  return use(server).finally(server.stop);
}

/** One run of load, timed from its start until the last job's completion is in the database. */
export async function measureLoad(name, servers, databaseUrl, loads, { connections, seconds, loop, work }) {
  const reports = () => Promise.all(servers.map((server) => server.report()));
  const before = await reports();
  const startedAt = performance.now();
  const each = { connections: connections / servers.length, seconds, loop };
  const sending = Promise.all(servers.map(({ url }, index) => sendLoad(url, loads[index], each)));
  const probes = [];
  while (await Promise.race([sending.then(() => false), sleep(PROBE_EVERY_MS, true)]))
    probes.push(probe(servers[0].url));
  const [results] = await Promise.all([sending, ...probes]);
  const events = sum(results.map(({ requests }) => requests)) + probes.length;
  const jobs = loop ? 0 : events * callsPerEvent(work);
  await handled(sum(before.map((report) => report.handled)) + jobs, name, servers, databaseUrl);
  const elapsed = (performance.now() - startedAt) / 1000;

  const after = await reports();
  const gain = (field) => sum(after.map((report) => report[field])) - sum(before.map((report) => report[field]));
  return {
    rate: events / elapsed,
    p50: results[0].p50,
    p99: results[0].p99,
    toHandler: quantile(after[0].lagsMs.slice(before[0].lagsMs.length), 0.5),
    nodeMicros: gain('cpuMicros') / events,
    peakMb: Math.max(...after.map(({ peakMb }) => peakMb)),
  };
}
