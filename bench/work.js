// What every contender's handlers do, and how the benchmark asks what they did.
import { setTimeout as sleep } from 'node:timers/promises';
import { handlersOf, writesRows } from './work-kinds.js';

export const WORK = process.env.BENCH_WORK;
export const HANDLERS = handlersOf(WORK);
export const CREATE_TABLE = 'create table if not exists results (event_id text primary key, status text)';
export const INSERT = 'insert into results values ($1, $2)';
export const INSERT_MANY = 'insert into results select * from unnest($1::text[], $2::text[])';
export const WRITES = writesRows(WORK);
export const TUNED = Boolean(process.env.BENCH_TUNED);
/** The handlers that get deliveries. The other handlers get what these handlers emit. */
export const SUBSCRIBED = HANDLERS.filter((name) => name !== 'rows' && name !== 'next');

export const columnsOf = (payloads) => [payloads.map(({ eventId }) => eventId), payloads.map(({ status }) => status)];

/** What a run's rows are passed on as. */
export const rowsOf = ({ delivery_id, data }) =>
  data.records.map((record, n) => ({ eventId: `${delivery_id}/${n}`, status: record.filename, ...record.data }));

/** What the first step of `flow` passes on to the second step. */
export const nextOf = ({ eventId, status }) => ({ eventId, status });

export function cpuMicros() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

const tally = { handled: 0, lagsMs: [] };

export function work(handler, payload) {
  if (handler === 'slow') return sleep(200);
  tally.handled++;
  tally.first ??= { at: Date.now(), cpuMicros: cpuMicros() };
  const sentAt = payload.metadata?.sentAt;
  if (sentAt) tally.lagsMs.push(Number(process.hrtime.bigint() - BigInt(sentAt)) / 1e6);
}

process.on('message', () => {
  process.send({
    ...tally,
    cpuMicros: cpuMicros(),
    peakMb: process.resourceUsage().maxRSS / 1024,
  });
});
