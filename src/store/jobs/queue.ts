import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { type EventRow, type StoredEvent, toEvent } from '../events/stored-event.js';

/** Names one lease of one job. A job never gets the same claim twice. */
export interface Lease {
  /** The stored name. */
  handler: string;
  eventId: string;
  claim: string;
}

/** What earlier attempts have left on a job. */
export interface JobHistory {
  /** The attempts before this attempt. */
  attempts: number;
  /** Leases lost in a row. */
  crashes: number;
  /** It has a serial key. */
  hasSerialKey: boolean;
  /** The hash of the partition in which it runs. */
  partitionKey: string | null;
  /** When it first threw `RetryLater`, in milliseconds. */
  deferredSince: number | null;
  /** The largest batch that it may be in, if one of its batches has failed. */
  batchLimit: number | null;
  /** Its event was emitted with a delay. */
  delayed: boolean;
}

export const NO_HISTORY: JobHistory = {
  attempts: 0,
  crashes: 0,
  hasSerialKey: false,
  partitionKey: null,
  deferredSince: null,
  batchLimit: null,
  delayed: false,
};

/** Another job may be waiting for this job to end. */
export const holdsKey = ({ hasSerialKey, partitionKey }: JobHistory): boolean => hasSerialKey || partitionKey !== null;

export interface ClaimedJob {
  event: StoredEvent;
  history: JobHistory;
  /** When it was due, in milliseconds of the database's clock. */
  dueAt: number;
}

export interface Subscriber {
  /** The stored name. */
  id: string;
  pattern: string;
}

export interface ClaimRequest {
  states: ('ready' | 'front' | 'suspect')[];
  /** Jobs that were due before this are passed over. */
  fromDueAt: string;
  /**
   * Set for a handler with serial keys. No job may then overtake an older job that still lacks its key. No such job is due
   * before this time, unless it was requeued.
   */
  inOrderFrom?: string | undefined;
  claim: string;
  maxJobs: number;
  maxBytes: number;
  leaseSeconds: number;
}

export const toClaimedJob = (
  { keyring }: Sql,
  row: EventRow & { due_ms: number; history: JobHistory | null },
): ClaimedJob => ({
  event: toEvent(keyring, row),
  history: row.history ?? NO_HISTORY,
  dueAt: row.due_ms,
});

/** Takes jobs from the first of `states` that has any due. */
export async function claimJobs(sql: Sql, { id, pattern }: Subscriber, request: ClaimRequest): Promise<ClaimedJob[]> {
  const { states, fromDueAt, inOrderFrom, claim, maxJobs, maxBytes, leaseSeconds } = request;
  const { rows } = await sql.query(`select * from ${fn.claim_jobs}($1, $2, $3, $4, $5, $6, $7, $8, $9)`, [
    id,
    pattern,
    states,
    fromDueAt,
    inOrderFrom,
    claim,
    maxJobs,
    maxBytes,
    leaseSeconds,
  ]);
  return rows.map((row) => toClaimedJob(sql, row));
}

export interface DueWork {
  /** The stored name. */
  name: string;
  state: ClaimRequest['states'][number];
  crashes: number;
  dueAt: string;
  /** Whether the job's handler is paused. */
  paused: boolean;
}

/** The database's transactions at one moment. */
export interface Snapshot {
  /** In milliseconds. */
  now: number;
  /** Every transaction with a lower id has ended. */
  oldestOpen: number;
  /** Every transaction that has written so far has a lower id. */
  nextId: number;
}

/** The first due job of each of these handlers in each state. */
export async function findDueWork(
  sql: Sql,
  handlers: (Subscriber & { fromDueAt: string; readyFrom?: string | undefined })[],
): Promise<{ due: DueWork[] } & Snapshot> {
  // A snapshot's `xmax` only follows the transactions that have ended. Its `age` adds those that began later.
  const { rows } = await sql.query(
    `select date_part('epoch', now()) * 1000 as now, pg_snapshot_xmin(snapshot)::text::float8 as "oldestOpen",
       pg_snapshot_xmax(snapshot)::text::float8 + age(pg_snapshot_xmax(snapshot)::xid) as "nextId",
       (select coalesce(json_agg(work), '[]')
        from (select name, state, crashes, due_at as "dueAt", paused from ${fn.find_due_work}($1)) work) as due
     from pg_current_snapshot() snapshot`,
    [
      JSON.stringify(
        handlers.map(({ id, pattern, fromDueAt, readyFrom }) => ({ name: id, pattern, fromDueAt, readyFrom })),
      ),
    ],
  );
  return rows[0];
}
