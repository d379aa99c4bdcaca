import type pg from 'pg';
import { fn } from '../../generated/sql.js';
import { exclusively, type Sql } from '../db/database.js';
import type { Position } from '../reports/listings.js';

/**
 * Replays, releases and erasures take turns. Side by side, one could make a job for a body that another is erasing,
 * or two could both find the same event missed.
 */
export function withAdminLock<Result>(pool: pg.Pool, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  return exclusively(pool, 'repair', async (sql) => {
    await sql.query(`select ${fn.commit_durably}()`);
    return work(sql);
  });
}

const columns = (jobs: Position[]) => [jobs.map((job) => job.id), jobs.map((job) => job.handler)];

// Each of these checks the job's state again, and returns how many jobs it changed.

export async function replayDead(sql: Sql, jobs: Position[]): Promise<number> {
  const { rowCount } = await sql.query(
    `update webhook_inbox.jobs j
     set state = 'ready', due_at = now(), attempts = 0, crashes = 0, serial_key = null, deferred_since = null, error = null
     from unnest($1::bigint[], $2::text[]) as wanted (event_id, handler)
     where j.event_id = any ($1) and j.event_id = wanted.event_id and j.handler = wanted.handler and j.state::text = 'dead'`,
    columns(jobs),
  );
  return rowCount ?? 0;
}

export async function replayDone(sql: Sql, handler: string, eventIds: string[]): Promise<number> {
  const { rowCount } = await sql.query(
    `with undone as (
       delete from webhook_inbox.done_jobs d using webhook_inbox.events e
       where e.id = any ($2) and e.erased_by is null and d.handler = $1 and d.type = e.type and d.event_id = e.id
         and (select replayable from webhook_inbox.handlers where name = $1)
       returning d.*
     ), remembered as (
       insert into webhook_inbox.attempts (event_id, handler, attempt, outcome, finished_at, duration_ms)
       select event_id, handler, attempts, 'done', finished_at, duration_ms from undone
     )
     insert into webhook_inbox.jobs (event_id, handler, type) select event_id, handler, type from undone`,
    [handler, eventIds],
  );
  return rowCount ?? 0;
}

export async function replayMissed(sql: Sql, handler: string, eventIds: string[]): Promise<number> {
  const { rowCount } = await sql.query(
    `insert into webhook_inbox.jobs (event_id, handler, type)
     select id, $1, type from webhook_inbox.events e
     where id = any ($2) and erased_by is null
       and (select true from webhook_inbox.jobs where event_id = e.id and handler = $1) is null
       and (select true from webhook_inbox.done_jobs where handler = $1 and type = e.type and event_id = e.id) is null`,
    [handler, eventIds],
  );
  return rowCount ?? 0;
}

/** Those of these events that still have their body. */
export async function withBodies(sql: Sql, eventIds: string[]): Promise<string[]> {
  const { rows } = await sql.query('select id from webhook_inbox.events where id = any ($1) and erased_by is null', [
    eventIds,
  ]);
  return rows.map((row) => row.id);
}
