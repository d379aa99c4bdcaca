import { codeOf, type Sql } from '../db/database.js';

export interface JobsTable {
  /** Rows updated or deleted since the server began to count. */
  changes: number;
  /** Live rows, and dead ones that vacuum has not removed. */
  rows: number;
  /** With its indexes. */
  bytes: number;
}

export async function measureJobsTable(sql: Sql): Promise<JobsTable> {
  const { rows } = await sql.query(
    `select (pg_stat_get_tuples_updated(jobs) + pg_stat_get_tuples_deleted(jobs))::float8 as changes,
       (pg_stat_get_live_tuples(jobs) + pg_stat_get_dead_tuples(jobs))::float8 as rows, pg_total_relation_size(jobs)::float8 as bytes
     from (select 'webhook_inbox.jobs'::regclass as jobs) t`,
  );
  return rows[0];
}

export async function vacuumJobs(sql: Sql): Promise<void> {
  await sql.query('vacuum (skip_locked, index_cleanup on) webhook_inbox.jobs');
}

const GAVE_WAY = ['55P03', '57014'];

/**
 * Rewrites the table and its indexes, unless that would have to wait or would take long. The lock stops intake on every
 * replica, so all statements go in one message: the server finishes them even if this process freezes.
 */
export async function compactJobs(sql: Sql): Promise<void> {
  try {
    await sql.query(`set local statement_timeout = '500ms'; lock table webhook_inbox.jobs nowait;
      cluster webhook_inbox.jobs using jobs_pkey`);
  } catch (error) {
    if (!GAVE_WAY.includes(codeOf(error))) throw error;
  }
}
