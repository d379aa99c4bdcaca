// Why a job that is not running has not started.
import { fn } from '../../generated/sql.js';
import type { HandlerRecord } from './handlers.js';

export const WAIT_REASONS = [
  'timer',
  'not running',
  'paused',
  'serial key',
  'partition',
  'partition rate limit',
  'retry',
  'deferred',
  'crash isolation',
  'rate limit',
] as const;

export interface Wait {
  reason: (typeof WAIT_REASONS)[number];
  /** The event whose job, of the same handler, must end first. */
  aheadId: string | null;
}

/** SQL: the event whose job is first for the key of the job `j`. A partition's hash is stored as a serial key too. */
const HOLDER = `case when j.state = 'behind' then (select event_id from ${fn.holder_of}(j.handler, j.serial_key)) end`;

/** SQL: attempts that were cancelled, and that keep the key of the job `j` until they have ended. */
const CANCELLED = `select event_id from webhook_inbox.attempts where handler = j.handler and leased_until > now() and serial_key = j.serial_key`;

/** SQL: the oldest event that runs in the partition of the job `j`, if that partition is at its concurrency. */
const IN_FULL_PARTITION = `(select min(event_id) from (
    select event_id from webhook_inbox.jobs where handler = j.handler and state = 'running' and partition_key = j.serial_key
    union all ${CANCELLED}) calls
  having count(*) >= (h.partition ->> 'concurrency')::int)`;

/** SQL: a `Wait` for what keeps back the pending job `j` of the handler `h`, apart from that handler's condition. */
export const OWN_WAIT = `(select json_build_object('aheadId', ahead::text, 'reason', case
    when j.not_before > now() then 'timer'
    when j.state = 'behind' or ahead is not null then case when h.partition is null then 'serial key' else 'partition' end
    when j.due_at > now() and j.state = 'front' and h.partition is not null then 'partition rate limit'
    when j.due_at > now() then (
      select case when outcome = 'deferred' then 'deferred' else 'retry' end from webhook_inbox.attempts
      where event_id = j.event_id and handler || '' = j.handler order by position desc limit 1)
    when j.state = 'suspect' then 'crash isolation' end)
  from (
    select case when j.serial_key is null then null when h.partition is null then coalesce((${CANCELLED} limit 1), ${HOLDER})
      else coalesce(${IN_FULL_PARTITION}, ${HOLDER}) end as ahead offset 0) keyed)`;

/** Of several reasons, the one that lasts longest. A rate limit matters only to a job that could otherwise start. */
export function waitOf(own: Partial<Wait>, handler: HandlerRecord | undefined): Wait | null {
  if (own.reason === 'timer') return { reason: 'timer', aheadId: null };
  if (handler?.waits) return { reason: handler.waits, aheadId: null };
  if (own.reason) return own as Wait;
  return handler?.rateLimited ? { reason: 'rate limit', aheadId: null } : null;
}
