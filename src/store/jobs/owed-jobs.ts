import { type Sql, whenLockIsFree } from '../db/database.js';
import { hasNoJob } from './states.js';

/**
 * An upgrade step that cannot be a migration, because it needs the handlers. A receiver of 0.2.0 stored events before
 * any handler existed, and left a row in `awaiting_handlers`. This makes the jobs of those events and deletes the row.
 */
export async function makeOwedJobs(sql: Sql, onWait: () => void): Promise<void> {
  if (!(await sql.query('select from webhook_inbox.awaiting_handlers')).rowCount) return;
  // The lock waits for deliveries that are being committed, and that have not seen the new subscriptions.
  await whenLockIsFree(
    () => sql.query(`set local lock_timeout = '200ms'; lock table webhook_inbox.subscriptions`),
    onWait,
  );
  await sql.query(
    `with owed as (delete from webhook_inbox.awaiting_handlers returning *)
     insert into webhook_inbox.jobs (event_id, handler, type, not_before, due_at, requeued_at)
     select distinct e.id, s.handler, e.type, e.not_before, webhook_inbox.first_due_at(e.id, e.not_before), now()
     from owed, webhook_inbox.subscriptions s, webhook_inbox.events e
     where (owed.first_worker_at is null or s.handler = any (owed.handlers))
       and e.id >= owed.from_id and e.erased_by is null and e.type ~ s.pattern and ${hasNoJob('s.handler')}
     on conflict do nothing`,
  );
}
