import pg from 'pg';
import { fn } from '../../generated/sql.js';
import { codeOf, type Sql } from '../db/database.js';
import { type Completion, completionArguments } from './finish.js';
import type { Lease } from './queue.js';

// A handler's transaction goes by this application_name, which finds it on the server even through PgBouncer.
const nameOf = ({ claim, eventId }: Lease) => `inbox ${claim} ${eventId}`;

export const beginFor = (lease: Lease) => ['begin', `set local application_name = '${nameOf(lease)}'`];

/** Deferred triggers run while the handler's role and settings still hold, and our statements run under our own role. */
export const END_OF_HANDLER = ['set constraints all immediate', 'reset role'];

// The reset must go in one round trip with its commit or rollback. PgBouncer leaves a connection with its client until
// the round trip ends, so no other client gets the connection before the reset.
export const COMMIT = ['commit', `call ${fn.reset_session}()`];

/** One message of several statements, which cannot have parameters. */
export function commitWith(jobs: Completion[]): string {
  const complete = `call ${fn.complete_own_jobs}(${completionArguments(jobs).map(pg.escapeLiteral)})`;
  return `${END_OF_HANDLER.join('; ')}; ${complete}; ${COMMIT.join('; ')}`;
}

export const ROLLBACK = `rollback; reset role; call ${fn.reset_session}()`;

export async function resetSession(sql: Sql): Promise<void> {
  await sql.query(`${END_OF_HANDLER.join('; ')}; call ${fn.reset_session}()`);
}

export const lostItsJob = (error: unknown): boolean => codeOf(error) === 'WI001';

/**
 * Ends these jobs' transactions on the server. Closing a connection does not stop its query, and a frozen process
 * closes nothing. In both cases the transaction would keep its locks.
 */
export async function endTransactionsOf(sql: Sql, leases: Lease[]): Promise<void> {
  await sql.query(
    `select pg_terminate_backend(pid) from pg_stat_activity
     where application_name = any ($1) and usename = session_user and pid <> pg_backend_pid()`,
    [leases.map(nameOf)],
  );
}

/** Those of these jobs for which the server is running no statement. */
export async function withoutRunningQuery<Held extends Lease>(sql: Sql, leases: Held[]): Promise<Held[]> {
  const { rows } = await sql.query(
    `select application_name as name from pg_stat_activity
     where application_name = any ($1) and (state not like 'idle%' or state_change > now() - interval '5 seconds')`,
    [leases.map(nameOf)],
  );
  const running = new Set(rows.map(({ name }) => name));
  return leases.filter((lease) => !running.has(nameOf(lease)));
}
