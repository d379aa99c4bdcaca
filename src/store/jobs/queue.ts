import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';

export interface StoredEvent {
  id: string;
  source: string;
  type: string;
  dedupeKey: string;
  body: Buffer;
}

export interface EventRow {
  id: string;
  source: string;
  type: string;
  dedupe_key: string;
  body: Buffer;
}

export function toEvent({ id, source, type, dedupe_key, body }: EventRow): StoredEvent {
  return { id, source, type: fromStored(type), dedupeKey: fromStored(dedupe_key), body };
}

/** Names one holding of one job. A claim is never given out twice for a job. */
export interface Lease {
  handler: string;
  eventId: string;
  claim: string;
}

export interface ClaimedJob extends Lease {
  event: StoredEvent;
  /** Spent before this one. */
  attempts: number;
  keyed: boolean;
  deferredSince: Date | null;
}

export interface JobResult {
  handler: string;
  eventId: string;
  /** Null for a job that dies before it is claimed. */
  claim: string | null;
  outcome: 'done' | 'failed' | 'deferred' | 'dead' | 'released' | 'crashed';
  keyed: boolean;
  ms?: number;
  delayMs?: number;
  pauseHandler?: boolean;
  suspect?: boolean;
  errorName?: string;
  error?: string;
  message?: string;
  frames?: string[];
}

export interface Subscriber {
  name: string;
  pattern: string;
}

export interface ClaimRequest {
  states: ('ready' | 'front' | 'suspect')[];
  claim: string;
  maxJobs: number;
  maxBytes: number;
  leaseSeconds: number;
}

/** Takes jobs from the first of `states` that has any due. */
export async function claimJobs(sql: Sql, handler: Subscriber, request: ClaimRequest): Promise<ClaimedJob[]> {
  const { states, claim, maxJobs, maxBytes, leaseSeconds } = request;
  const { rows } = await sql.query<EventRow & { attempts: number; keyed: boolean; deferred_since: Date | null }>(
    `select * from ${fn.claim_jobs}($1, $2, $3, $4, $5, $6, $7)`,
    [handler.name, handler.pattern, states, claim, maxJobs, maxBytes, leaseSeconds],
  );
  return rows.map((row) => ({
    handler: handler.name,
    eventId: row.id,
    claim,
    event: toEvent(row),
    attempts: row.attempts,
    keyed: row.keyed,
    deferredSince: row.deferred_since,
  }));
}

/** The arguments of `finish_jobs`. Handlers are sorted so that their locks are always taken in one order. */
export function finishArguments(endings: JobResult[]): [string, string[]] {
  const serialHandlers = new Set<string>();
  const rows = endings.map((ending) => {
    if (ending.keyed) serialHandlers.add(ending.handler);
    if (ending.message === undefined) return ending;
    const { error = '', message, frames = [] } = ending;
    return { ...ending, error: toStored(error), message: toStored(message), frames: frames.map(toStored) };
  });
  return [JSON.stringify(rows), [...serialHandlers].sort()];
}

export async function finishJobs(sql: Sql, endings: JobResult[]): Promise<void> {
  await sql.query(`select ${fn.finish_jobs}($1, $2)`, finishArguments(endings));
}

/** Which of these handlers have jobs due, and in which states. */
export async function findDueWork(
  sql: Sql,
  handlers: Subscriber[],
): Promise<{ name: string; state: string; crashes: number }[]> {
  const { rows } = await sql.query(
    `select h.name, wanted.state, due.crashes
     from jsonb_to_recordset($1) as own (name text, pattern text)
     join webhook_inbox.handlers h on h.name = own.name and h.paused_until <= now(),
       unnest('{ready,front,suspect}'::webhook_inbox.job_state[]) as wanted (state),
       lateral (
         select crashes from webhook_inbox.jobs
         where handler = h.name and state = wanted.state and due_at <= now() and type ~ own.pattern
         order by due_at, event_id limit 1) due`,
    [JSON.stringify(handlers.map(({ name, pattern }) => ({ name, pattern })))],
  );
  return rows;
}

export async function vacuumJobs(sql: Sql): Promise<void> {
  await sql.query('vacuum (skip_locked, index_cleanup on) webhook_inbox.jobs');
}
