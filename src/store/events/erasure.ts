import type { Sql } from '../db/database.js';
import { cancelJobs } from '../jobs/cancel.js';
import { withBodies } from '../jobs/replay.js';

/** Removes these events' bodies, held copies and error messages, and cancels their jobs. */
export async function eraseEvents(sql: Sql, ids: string[]): Promise<number> {
  const count = (await withBodies(sql, ids)).length;
  // Also where retention came first, because only an operator's erasure keeps reworded copies out.
  const copies = await sql.query(
    `with erased as (
       update webhook_inbox.events set body = null, erased_by = 'operator'
       where id = any ($1) and erased_by is distinct from 'operator' returning source, body_hash
     )
     select id from webhook_inbox.held where original_id = any ($1)
     union select id from webhook_inbox.held join erased using (source, body_hash)`,
    [ids],
  );
  await eraseHeld(
    sql,
    copies.rows.map((row) => row.id),
  );
  // After the slow part, as it locks serial keys. Before the messages, so that no attempt can add one afterwards.
  await cancelJobs(sql, { eventIds: ids });
  // The handler of a group reads its parts, so its errors may quote them too.
  await sql.query(
    `update webhook_inbox.attempts set message = null
     where message is not null and event_id = any ($1::bigint[] || array(
       select unnest(array[complete_event_id, incomplete_event_id]) from webhook_inbox.groups
       where key in (select group_key from webhook_inbox.group_parts where event_id = any ($1))))`,
    [ids],
  );
  return count;
}

export async function eraseHeld(sql: Sql, ids: string[]): Promise<number> {
  const { rowCount } = await sql.query(
    'update webhook_inbox.held set body = null, issues = null, headers = null where id = any ($1) and body is not null',
    [ids],
  );
  return rowCount ?? 0;
}

export async function findExpiredHeld(sql: Sql, days: number, limit: number): Promise<string[]> {
  const { rows } = await sql.query(
    `select id from webhook_inbox.held
     where body is not null and id < webhook_inbox.id_at(now() - $1 * interval '24 hours') order by id limit $2`,
    [days, limit],
  );
  return rows.map((row) => row.id);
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
       where (select true from webhook_inbox.jobs where event_id = old.id limit 1) is null
         and (select true from webhook_inbox.group_parts p join webhook_inbox.groups g on g.key = p.group_key
              where p.event_id = old.id and (g.complete_event_id is null or (
                select true from webhook_inbox.jobs
                where event_id in (g.complete_event_id, g.incomplete_event_id) limit 1)) limit 1) is null
     ), forgotten as (
       delete from webhook_inbox.attempts where event_id = any (array(select id from unneeded))
     ), erased as (
       update webhook_inbox.events set body = null, erased_by = 'retention' where id = any (array(select id from unneeded))
     )
     select max(id) as last from old`,
    [days, afterId, limit],
  );
  return rows[0].last ?? undefined;
}
