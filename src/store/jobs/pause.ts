import type { Sql } from '../db/database.js';
import { PENDING } from './states.js';

/**
 * Pausing and resuming both end a pause that the handler made itself with `RetryLater`. The jobs that were deferred
 * with that pause become due. Under an operator's pause they then wait like any other job.
 */
export async function setPaused(sql: Sql, handler: string, paused: boolean): Promise<void> {
  await sql.query(
    `with woken as (
       update webhook_inbox.jobs set due_at = now()
       where handler = $1 and state in ${PENDING} and deferred_since is not null and due_at > now()
         and due_at <= (select paused_until from webhook_inbox.handlers where name = $1 and isfinite(paused_until))
     )
     update webhook_inbox.handlers set paused_until = case when $2 then 'infinity' else '-infinity' end::timestamptz where name = $1`,
    [handler, paused],
  );
}
