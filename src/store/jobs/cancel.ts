import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';

/** Deletes the jobs of these events, or the jobs of this handler that no running process subscribes to. */
export async function cancelJobs(sql: Sql, which: { eventIds: string[] } | { handler: string }): Promise<number> {
  await sql.query(
    'select pg_advisory_xact_lock(webhook_inbox.serial_lock(name)) from (select name from webhook_inbox.handlers order by name) h',
  );
  const { rows } = await sql.query(
    `with cancelled as (
       delete from webhook_inbox.jobs j
       where ($1::bigint[] is null or event_id = any ($1)) and ($2::text is null or handler = $2 and not exists (
         select from webhook_inbox.subscriptions where handler = $2 and running_until > now() and j.type ~ pattern))
       returning handler, serial_key, state
     )
     select handler, count(*)::int, array_agg(distinct serial_key) filter (where serial_key is not null) as keys,
       array_agg(serial_key) filter (where state = 'running') as busy
     from cancelled group by handler`,
    'handler' in which ? [null, which.handler] : [which.eventIds, null],
  );
  for (const { handler, keys, busy } of rows.filter((row) => row.keys)) {
    await sql.query(`select ${fn.advance_keys}($1, $2)`, [handler, keys]);
    // A running attempt learns that it was cancelled at its next renewal, and until then its key is not really free.
    await sql.query(
      `update webhook_inbox.jobs set due_at = now() + interval '5 seconds'
       where handler = $1 and serial_key = any ($2) and state = 'front'`,
      [handler, busy],
    );
  }
  return rows.reduce((sum, row) => sum + row.count, 0);
}
