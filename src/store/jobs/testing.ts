import { randomUUID } from 'node:crypto';
import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { PENDING } from './states.js';

/** Whether any job is running or could start now. */
export async function hasWorkNow(sql: Sql, despiteRateLimits: boolean): Promise<boolean> {
  const { rowCount } = await sql.query(
    `with exhausted as (
       -- A permit whose calls have not started yet is dated in the future, and is about to be used or given back.
       select handler from webhook_inbox.rate_limits join webhook_inbox.rate_permits using (handler)
       where not $1 and started_by between now() - per_ms * interval '1 ms' and now()
       group by handler, max_calls having sum(calls) >= max_calls
     )
     select from webhook_inbox.jobs join webhook_inbox.handlers on name = handler
     where state = 'running' or state in ${PENDING} and state <> 'behind'
       -- Not now(), which can be earlier than the due time of a retry that this statement already sees.
       and greatest(due_at, paused_until) <= clock_timestamp() and handler not in (table exhausted)
     limit 1`,
    [despiteRateLimits],
  );
  return Boolean(rowCount);
}

/** Ends pauses, retry delays and timers. */
export async function endWaits(sql: Sql): Promise<void> {
  await sql.query(
    `with resumed as (update webhook_inbox.handlers set paused_until = '-infinity'),
       -- A replay reads its job's time from the event.
       rung as (update webhook_inbox.events set not_before = now() where not_before > now())
     update webhook_inbox.jobs set due_at = now(), not_before = case when not_before is not null then least(not_before, now()) end
     where state in ${PENDING} and due_at > now()`,
  );
}

/** Acts as if every call so far lay outside its rate limit's window. */
export async function resetRateLimits(sql: Sql): Promise<void> {
  await sql.query(`update webhook_inbox.rate_permits set started_by = 'epoch' where started_by <= now()`);
}

/** Stores a system event, although nothing has happened to cause it. */
export async function makeSystemEvent(sql: Sql, type: string, payload: unknown): Promise<void> {
  await sql.query(`select ${fn.make_system_event}($1, $2, $3)`, [
    type.slice('inbox:'.length),
    randomUUID(),
    JSON.stringify(payload),
  ]);
}
