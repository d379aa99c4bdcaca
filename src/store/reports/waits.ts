// Why a job that is not running has not started.
import { fn } from '../../generated/sql.js';
import type { HandlerRecord } from './handlers.js';

export const WAIT_REASONS = [
  'timer',
  'not running',
  'paused',
  'serial key',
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

/** SQL: the event whose job has the serial key of the job `j`. An attempt keeps the key for a while after it is cancelled. */
const AHEAD = `coalesce(
  (select event_id from webhook_inbox.attempts where handler = j.handler and leased_until > now() and serial_key = j.serial_key limit 1),
  case when j.state = 'behind' then (select event_id from ${fn.holder_of}(j.handler, j.serial_key)) end)`;

/** SQL: a `Wait` for what keeps the pending job `j` back, apart from its handler's condition. */
export const OWN_WAIT = `(select json_build_object('aheadId', ahead::text, 'reason', case
    when j.not_before > now() then 'timer'
    when j.state = 'behind' or ahead is not null then 'serial key'
    when j.due_at > now() then (
      select case when outcome = 'deferred' then 'deferred' else 'retry' end from webhook_inbox.attempts
      where event_id = j.event_id and handler || '' = j.handler order by position desc limit 1)
    when j.state = 'suspect' then 'crash isolation' end)
  from (select case when j.serial_key is not null then ${AHEAD} end as ahead offset 0) serial)`;

/** Of several reasons, the one that lasts longest. A rate limit matters only to a job that could otherwise start. */
export function waitOf(own: Partial<Wait>, handler: HandlerRecord | undefined): Wait | null {
  if (own.reason === 'timer') return { reason: 'timer', aheadId: null };
  if (handler?.waits) return { reason: handler.waits, aheadId: null };
  if (own.reason) return own as Wait;
  return handler?.rateLimited ? { reason: 'rate limit', aheadId: null } : null;
}
