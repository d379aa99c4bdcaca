import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';

/** Erases up to `limit` old held deliveries, and returns how many. */
export async function expireHeld(sql: Sql, days: number, limit: number): Promise<number> {
  // The hash is changed, so that the same bytes are held again if the sender sends them again.
  const { rowCount } = await sql.query(
    `update webhook_inbox.held set body = null, issues = null, headers = null, content_hash = null, body_hash = body_hash || int8send(id)
     where id = any (array(
       select id from webhook_inbox.held
       where body is not null and id < webhook_inbox.id_at(now() - $1 * interval '24 hours') order by id limit $2))`,
    [days, limit],
  );
  return rowCount ?? 0;
}

/**
 * Looks at up to `limit` old events after `afterId`, and erases those that nothing needs.
 * Returns the last id that it looked at, or nothing at the end.
 */
export async function expireEvents(
  sql: Sql,
  days: number,
  afterId: string,
  limit: number,
): Promise<string | undefined> {
  const { rows } = await sql.query(
    `with old as (
       select id from webhook_inbox.events
       where erased_by is null and id > $2 and id < webhook_inbox.id_at(now() - $1 * interval '24 hours') order by id limit $3
     ), unneeded as (
       select id from old
       where (select true from ${fn.jobs_of}(old.id) limit 1) is null
         and (select true from webhook_inbox.attempts where event_id = old.id and leased_until is not null limit 1) is null
         and id <> all ((select ${fn.needed_members}(array(table old)))::bigint[])
         -- Events that a receiver of 0.2.0 stored before any handler existed still get their jobs.
         and not exists (select from webhook_inbox.awaiting_handlers where from_id <= old.id)
     ), forgotten as (
       delete from webhook_inbox.attempts where event_id = any (array(select id from unneeded))
     ), erased as (
       update webhook_inbox.events set body = null, headers = null, erased_by = 'retention',
         dedupe_key = case when source = 'app' then '' else dedupe_key end
       where id = any (array(select id from unneeded))
     )
     select max(id) as last from old`,
    [days, afterId, limit],
  );
  return rows[0].last ?? undefined;
}
