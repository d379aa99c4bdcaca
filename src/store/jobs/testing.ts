import { randomUUID } from 'node:crypto';
import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { AWAITS_TIMEOUT } from '../events/groups.js';
import { PENDING } from './states.js';

const GROUP_TIMEOUT = 'coalesce(timeout, make_interval(secs => $1))';
const PARTITIONED = 'select name from webhook_inbox.handlers where partition is not null';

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

/** Ends pauses, retry delays and timers, and makes every waiting group overdue. */
export async function endWaits(sql: Sql, groupTimeoutSeconds: number): Promise<void> {
  await sql.query(
    `with resumed as (update webhook_inbox.handlers set paused_until = '-infinity'),
       -- A replay reads its job's time from the event.
       rung as (update webhook_inbox.events set not_before = now() where not_before > now()),
       overdue as (
         update webhook_inbox.groups set last_part_at = now() - ${GROUP_TIMEOUT} - interval '1 ms' where ${AWAITS_TIMEOUT})
     update webhook_inbox.jobs set due_at = now(), not_before = case when not_before is not null then least(not_before, now()) end
     where state in ${PENDING} and due_at > now()`,
    [groupTimeoutSeconds],
  );
}

/** Acts as if every call so far lay outside its rate limit's window. */
export async function resetRateLimits(sql: Sql): Promise<void> {
  await sql.query(
    `with partitions as (delete from webhook_inbox.partition_permits),
       woken as (update webhook_inbox.jobs set due_at = now() where state = 'front' and due_at > now() and handler in (${PARTITIONED}))
     update webhook_inbox.rate_permits set started_by = 'epoch' where started_by <= now()`,
  );
}

/** How long it is until the next retry, timer, pause, rate limit or group timeout ends, and the database's time. */
export async function readNextWait(sql: Sql, groupTimeoutSeconds: number): Promise<{ waitMs: number; now: number }> {
  const { rows } = await sql.query(
    `select date_part('epoch', now()) * 1000 as now, date_part('epoch', min(ends_at) - now()) * 1000 as "waitMs" from (
       select due_at from webhook_inbox.jobs where state in ${PENDING} and due_at > now()
       union all
       select paused_until from webhook_inbox.handlers where paused_until > now() and isfinite(paused_until)
       union all
       select started_by + per_ms * interval '1 ms' from webhook_inbox.rate_limits join webhook_inbox.rate_permits using (handler)
       where started_by + per_ms * interval '1 ms' > now()
       union all
       select last_part_at + ${GROUP_TIMEOUT} from webhook_inbox.groups where ${AWAITS_TIMEOUT}) waits (ends_at)`,
    [groupTimeoutSeconds],
  );
  return { now: rows[0].now, waitMs: rows[0].waitMs ?? Infinity };
}

/** The database's clock cannot move, so this moves the start of every wait into the past. */
export async function shortenWaits(sql: Sql, ms: number): Promise<void> {
  const earlier = (column: string) => `${column} = ${column} - $1 * interval '1 ms'`;
  await sql.query(
    `with handlers as (update webhook_inbox.handlers set ${earlier('paused_until')}, ${earlier('failing_alerted_at')}),
       events as (update webhook_inbox.events set ${earlier('not_before')} where not_before > now()),
       groups as (update webhook_inbox.groups set ${earlier('last_part_at')} where ${AWAITS_TIMEOUT}),
       permits as (update webhook_inbox.rate_permits set ${earlier('started_by')}),
       partitions as (update webhook_inbox.partition_permits set ${earlier('started_by')})
     update webhook_inbox.jobs set ${earlier('due_at')}, ${earlier('not_before')}, ${earlier('deferred_since')}, requeued_at = now()
     where state in ${PENDING} and due_at > now()`,
    [ms],
  );
}

/** Stores a system event, although nothing has happened to cause it. */
export async function makeSystemEvent(sql: Sql, type: string, payload: unknown): Promise<void> {
  await sql.query(`select ${fn.make_system_event}($1, $2, $3)`, [
    type.slice('inbox:'.length),
    randomUUID(),
    JSON.stringify(payload),
  ]);
}
