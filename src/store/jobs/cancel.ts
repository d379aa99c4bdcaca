import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { columnsOf, type JobKey } from './states.js';

async function endJobs(sql: Sql, jobs: JobKey[], recorded: boolean): Promise<JobKey[]> {
  if (jobs.length === 0) return [];
  const { rows } = await sql.query(`select event_id as id, handler from ${fn.cancel_jobs}($1, $2, $3)`, [
    ...columnsOf(jobs),
    recorded,
  ]);
  return rows;
}

/** Ends unfinished jobs as cancelled, and dead ones as dismissed. Returns those that were still there. */
export const cancelJobs = (sql: Sql, jobs: JobKey[]) => endJobs(sql, jobs, true);

/** Leaves nothing of the jobs, so that their events count as missed. */
export const deleteJobs = (sql: Sql, jobs: JobKey[]) => endJobs(sql, jobs, false);

/** A handler's jobs that no running process subscribes to. */
export async function readUnservedJobs(sql: Sql, handler: string): Promise<JobKey[]> {
  const { rows } = await sql.query(
    `select event_id as id, handler from webhook_inbox.jobs j where handler = $1 and not exists (
       select from webhook_inbox.subscriptions where handler = $1 and running_until > now() and j.type ~ pattern)`,
    [handler],
  );
  return rows;
}
