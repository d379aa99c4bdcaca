import pg from 'pg';
import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { finishArguments, type JobResult, type Lease } from './queue.js';

// A handler's transaction goes by this application_name, which finds it on the server even through PgBouncer.
const nameOf = ({ claim, eventId }: Lease) => `inbox ${claim} ${eventId}`;

// Each of the two is one message of several statements, which cannot have parameters but saves round trips.

export function beginFor(lease: Lease): string {
  return `begin; set local application_name = ${pg.escapeLiteral(nameOf(lease))};
    declare webhook_inbox_guard no scroll cursor with hold for select ${fn.refuse_commit}()`;
}

/** The resets keep a handler's `set` from reaching the next job on this connection. */
export function commitWith(ending: JobResult): string {
  const [endings, serialHandlers] = finishArguments([ending]);
  return `close webhook_inbox_guard; reset role;
    select ${fn.finish_own_job}(${pg.escapeLiteral(endings)}, array[${serialHandlers.map(pg.escapeLiteral)}]::text[]);
    commit; reset all`;
}

export function lostItsJob(error: unknown): boolean {
  return error instanceof pg.DatabaseError && error.code === 'WI001';
}

/** Closing a connection does not stop its query, and a frozen process closes nothing: both would keep their locks. */
export async function endTransactionsOf(sql: Sql, leases: Lease[]): Promise<void> {
  await sql.query(
    `select pg_terminate_backend(pid) from pg_stat_activity
     where application_name = any ($1) and usename = session_user and pid <> pg_backend_pid()`,
    [leases.map(nameOf)],
  );
}

export async function resetSession(sql: Sql): Promise<void> {
  await sql.query('reset role; reset all');
}
