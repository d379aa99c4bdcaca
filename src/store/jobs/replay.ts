import { fn } from '../../generated/sql.js';
import { exclusively, type Pool, type Sql } from '../db/database.js';
import { IS_FROM_SCHEDULE } from '../events/app-keys.js';
import { columnsOf, hasNoJob, type JobKey, PENDING } from './states.js';

/**
 * Turns off table scans and JIT for the rest of a transaction. After vacuum has seen `jobs` empty, the planner assumes
 * that the table is still empty. And JIT takes longer to compile a small recursive query than the query takes to run.
 */
export async function preferIndexes(sql: Sql): Promise<void> {
  await sql.query(`select set_config('enable_seqscan', 'off', true), set_config('jit', 'off', true)`);
}

/**
 * Operators' actions and retention run one at a time. Otherwise one action could make a job for a body that another is
 * erasing, or two replays could both find the same event missed.
 */
export function withAdminLock<Result>(pool: Pool, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  return exclusively(pool, 'repair', async (sql) => {
    await sql.query(`select ${fn.commit_durably}()`);
    await preferIndexes(sql);
    return work(sql);
  });
}

/** A job is due from its event's own time, so that it runs before the jobs of later events. */
const DUE_AT = 'webhook_inbox.first_due_at(event_id, not_before)';

async function lockJobs(sql: Sql, jobs: JobKey[]): Promise<string[]> {
  const { rows } = await sql.query(`select row_id::text from ${fn.lock_jobs}($1, $2)`, columnsOf(jobs));
  return rows.map((row) => row.row_id);
}

/** Waits for a `schedule` or `unschedule` that is withdrawing one of these timers, and makes later calls wait. */
async function lockTimers(sql: Sql, jobs: JobKey[]): Promise<void> {
  await sql.query(
    'select from webhook_inbox.events where id = any ($1) and not_before is not null order by id for share',
    [jobs.map(({ id }) => id)],
  );
}

// Each function below checks the jobs' state again, and returns the jobs that it changed.

export async function replayDead(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  const { rows } = await sql.query(
    `update webhook_inbox.jobs
     set state = 'ready', due_at = ${DUE_AT}, attempts = 0, crashes = 0, serial_key = null, deferred_since = null,
       error = null, batch_limit = null, requeued_at = clock_timestamp()
     where ctid = any ($1::tid[]) and state::text = 'dead' returning event_id as id, handler`,
    [await lockJobs(sql, jobs)],
  );
  return rows;
}

/** For jobs that are done, cancelled or dismissed. A job that is running now is queued again when it completes. */
export async function replayEnded(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  // The running jobs come first. A job that completes while this waits for its lock is then found among the done jobs.
  const running = await sql.query(
    `update webhook_inbox.jobs j set run_again = true, requeued_at = clock_timestamp()
     where ctid = any ($1::tid[]) and state::text = 'running' and not run_again
       and (select replayable from webhook_inbox.handlers where name = j.handler)
     returning event_id as id, handler`,
    [await lockJobs(sql, jobs)],
  );
  await lockTimers(sql, jobs);
  const ended = await sql.query(`select * from ${fn.replay_ended}($1, $2)`, columnsOf(jobs));
  return [...ended.rows, ...running.rows];
}

export async function replayMissed(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  await lockTimers(sql, jobs);
  const { rows } = await sql.query(
    `insert into webhook_inbox.jobs (event_id, handler, type, not_before, due_at, requeued_at)
     select event_id, name, type, not_before, ${DUE_AT}, clock_timestamp()
     from unnest($1::bigint[], $2::text[]) as wanted (event_id, name) join webhook_inbox.events e on e.id = event_id
     where e.id = any ($1) and erased_by is null and ${hasNoJob('wanted.name collate "C"')}
     on conflict do nothing returning event_id as id, handler`,
    columnsOf(jobs),
  );
  return rows;
}

/** Makes waiting jobs due now, timers too. */
export async function retryJobs(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  const { rows } = await sql.query(
    `update webhook_inbox.jobs
     set due_at = least(now(), ${DUE_AT}), not_before = case when not_before > now() then now() else not_before end,
       requeued_at = clock_timestamp()
     where ctid = any ($1::tid[]) and state::text in ${PENDING} and due_at > now() returning event_id as id, handler`,
    [await lockJobs(sql, jobs)],
  );
  // A timer from `schedule` now counts as fired. Otherwise a later `schedule` could remove the body that the job needs.
  await sql.query(
    `update webhook_inbox.events set not_before = now() where id = any ($1) and not_before > now() and ${IS_FROM_SCHEDULE}`,
    [rows.map(({ id }) => id)],
  );
  return rows;
}

/** For these handlers, makes each job due that waits for a retry. Timers keep their time. */
export async function endRetryDelays(sql: Sql, handlers: string[]): Promise<void> {
  await sql.query(
    `update webhook_inbox.jobs set due_at = ${DUE_AT}
     where handler = any ($1) and state in ${PENDING} and due_at > now() and attempts > 0`,
    [handlers],
  );
}

/** Those of these events that still have their body. */
export async function withBodies(sql: Sql, eventIds: string[]): Promise<string[]> {
  const { rows } = await sql.query('select id from webhook_inbox.events where id = any ($1) and erased_by is null', [
    eventIds,
  ]);
  return rows.map((row) => row.id);
}
