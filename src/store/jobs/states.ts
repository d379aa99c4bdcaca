import { fn } from '../../generated/sql.js';

/** The states that users see. `scheduled` is a pending job whose timer has not run out. */
export const JOB_STATES = [
  'scheduled',
  'pending',
  'running',
  'done',
  'dead',
  'cancelled',
  'dismissed',
  'missed',
] as const;
export type JobState = (typeof JOB_STATES)[number];

/** An event's job for one handler, by the handler's stored name. */
export interface JobKey {
  id: string;
  handler: string;
}

export const columnsOf = (jobs: JobKey[]) => [jobs.map((job) => job.id), jobs.map((job) => job.handler)];

/** SQL: the stored states of a job that waits to run. */
export const PENDING = `('ready', 'front', 'behind', 'suspect')`;

/** SQL: the state that users see for the row `j` of `jobs`. */
export const SHOWN_STATE = `case when j.state in ${PENDING}
  then case when j.not_before > now() then 'scheduled' else 'pending' end else j.state::text end`;

/**
 * SQL: the event `e` has no job of this handler, in any state, and so is missed if the handler subscribes to it.
 * A tick belongs to one handler, and is never missed.
 * As subqueries these stay lookups in an index, where `not exists` may be planned as a scan of the whole table.
 */
export const hasNoJob = (handler: string) => `e.type <> 'inbox:tick'
  and (select true from webhook_inbox.done_jobs where handler = ${handler} and type = e.type and event_id = e.id) is null
  and (select true from ${fn.jobs_of}(e.id) where handler || '' = ${handler} limit 1) is null`;
