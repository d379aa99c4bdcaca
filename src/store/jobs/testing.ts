import { randomUUID } from 'node:crypto';
import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { PENDING } from './states.js';

/** Whether any job is running or could start now. */
export async function hasWorkNow(sql: Sql, despiteRateLimits: boolean): Promise<boolean> {
  const { rowCount } = await sql.query(
    `select from webhook_inbox.jobs j join webhook_inbox.handlers h on h.name = j.handler
       left join webhook_inbox.rate_limits r on r.handler = j.handler
     where state = 'running' or state in ${PENDING} and state <> 'behind'
       and greatest(due_at, paused_until, case when not $1 then limited_until end) <= now()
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
  await sql.query(
    `with aged as (update webhook_inbox.rate_permits set started_by = '2000-01-01' where started_by > '2000-01-01')
     update webhook_inbox.rate_limits set limited_until = '-infinity' where limited_until > '-infinity'`,
  );
}

/** Stores one of the inbox's own events, though nothing has happened to cause it. */
export async function announce(sql: Sql, type: string, payload: unknown): Promise<void> {
  await sql.query(`select ${fn.announce}($1, $2, $3)`, [
    type.slice('inbox:'.length),
    randomUUID(),
    JSON.stringify(payload),
  ]);
}
