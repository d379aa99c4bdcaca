// What every contender's handlers do, and how the benchmark asks what they did.
import { setTimeout as sleep } from 'node:timers/promises';
import { handlersOf } from './work-kinds.js';

export const WORK = process.env.BENCH_WORK;
export const HANDLERS = handlersOf(WORK);
export const CREATE_TABLE = 'create table if not exists results (event_id text primary key, status text)';
export const INSERT = 'insert into results values ($1, $2)';
export const INSERT_MANY = 'insert into results select * from unnest($1::text[], $2::text[])';
export const WRITES = ['insert', 'pool', 'batch', 'fanout'].includes(WORK);

export const columnsOf = (payloads) => [payloads.map(({ eventId }) => eventId), payloads.map(({ status }) => status)];

/** What a run's rows are passed on as. */
export const rowsOf = ({ delivery_id, data }) =>
  data.records.map((record, n) => ({ eventId: `${delivery_id}/${n}`, status: record.filename, ...record.data }));

const tally = { handled: 0, lagsMs: [], firstAt: undefined };

export function work(handler, payload) {
  if (handler === 'slow') return sleep(200);
  tally.handled++;
  tally.firstAt ??= Date.now();
  const sentAt = payload.metadata?.sentAt;
  if (sentAt) tally.lagsMs.push(Number(process.hrtime.bigint() - BigInt(sentAt)) / 1e6);
}

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  process.send({
    ...tally,
    cpuMicros: user + system,
    peakMb: process.resourceUsage().maxRSS / 1024,
  });
});
