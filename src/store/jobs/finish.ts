import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { encryptText } from '../encryption/columns.js';
import { shortKeyedHash } from '../encryption/hashes.js';
import type { Lease } from './queue.js';

export interface Completion extends Lease {
  hasSerialKey: boolean;
  ms: number;
}

/** The next state of a job that is not done. */
export interface JobOutcome {
  outcome: 'failed' | 'deferred' | 'dead' | 'crashed' | 'requeued' | 'split';
  state: 'ready' | 'behind' | 'suspect' | 'dead';
  attempts: number;
  crashes: number;
  batchLimit: number | null;
  /** Without one, the job keeps its place in the queue. */
  delayMs?: number;
  deferredSince?: number;
  /** Of its whole handler. */
  pause?: 'until due' | 'until resumed';
}

/** What operators are shown of the attempt that led to an outcome. */
export interface AttemptReport {
  attempt: number;
  ms: number | undefined;
  error: string;
  message: string;
  frames: string[];
  /** What the attempt wrote to `ctx.log`. */
  log: string | undefined;
  /** If the handler is now failing: the body of `inbox:handler.failing`. */
  failingAlert: string | undefined;
  /** The body of an `inbox:job.dead` event to make. */
  alert: string | undefined;
}

export interface JobUpdate {
  handler: string;
  eventId: string;
  /** Null for a job that dies before it is claimed. */
  claim: string | null;
  hasSerialKey: boolean;
  outcome: JobOutcome;
  record?: AttemptReport;
  hadDeadlock?: boolean;
}

const serialHandlersOf = (jobs: { handler: string; hasSerialKey: boolean }[]) => [
  ...new Set(jobs.filter(({ hasSerialKey }) => hasSerialKey).map(({ handler }) => handler)),
];

/** For text without control characters, Postgres quotes the items of an array as JSON does. */
const toArrayText = (values: (string | number)[]) => `{${JSON.stringify(values).slice(1, -1)}}`;

/** The arguments of `complete_jobs`, as text. */
export const completionArguments = (jobs: Completion[]): string[] =>
  [
    jobs.map(({ eventId }) => eventId),
    jobs.map(({ handler }) => handler),
    jobs.map(({ claim }) => claim),
    jobs.map(({ ms }) => ms),
    serialHandlersOf(jobs),
  ].map(toArrayText);

export async function completeJobs(sql: Sql, jobs: Completion[]): Promise<void> {
  await sql.query(`select ${fn.complete_jobs}($1, $2, $3, $4, $5)`, completionArguments(jobs));
}

export async function applyOutcomes(sql: Sql, updates: JobUpdate[]): Promise<void> {
  const { keyring } = sql;
  const rows = updates.map(({ handler, eventId, claim, outcome, record, hadDeadlock }) => ({
    handler,
    eventId,
    claim,
    hadDeadlock,
    ...outcome,
    ...(record && {
      ...record,
      error: toStored(record.error),
      message: encryptText(keyring, 'message', toStored(record.message)),
      messageHash: keyring.current && shortKeyedHash(keyring, toStored(record.message)),
      frames: record.frames.map(toStored),
      log: record.log ? encryptText(keyring, 'log', toStored(record.log)) : undefined,
    }),
  }));
  await sql.query(`select ${fn.apply_outcomes}($1, $2)`, [JSON.stringify(rows), serialHandlersOf(updates)]);
}
