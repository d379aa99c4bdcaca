import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';

/** An event or held delivery, and the one through which it was reached. */
export interface Relative {
  id: string;
  by: 'parent' | 'emitted' | 'conflict' | 'released' | 'held';
  ofId: string;
}

/** The event or held delivery with this id, and the events of these sources that have this dedupe key. */
export async function readNamed(sql: Sql, id: string | undefined, sources: string[], key: string): Promise<string[]> {
  const { rows } = await sql.query(
    `select id from webhook_inbox.events where id = $1
     union select id from webhook_inbox.held where id = $1
     union select id from webhook_inbox.events
       where key_hash = any (array(select webhook_inbox.hash_key(source || ':' || $3) from unnest($2::text[]) source))`,
    [id, sources, toStored(key)],
  );
  return rows.map((row) => row.id);
}

/** What these came from or stand for: the events that emitted them, their originals, and both ends of a release. */
export async function readOrigins(sql: Sql, ids: string[]): Promise<Relative[]> {
  const { rows } = await sql.query(
    `select parent_id as id, 'parent' as by, id as "ofId" from webhook_inbox.events where id = any ($1) and parent_id is not null
     union all
     select id, 'held', released_as from webhook_inbox.held where released_as = any ($1)
     union all
     select other.id, other.by, h.id from webhook_inbox.held h,
       lateral (values (parent_id, 'parent'), (released_as, 'released'), (original_id, 'conflict')) other (id, by)
     where h.id = any ($1) and other.id is not null`,
    [ids],
  );
  return rows;
}

/** The held deliveries that conflict with these events, or that their jobs emitted. */
export async function readHeldRelatives(sql: Sql, ids: string[], limit: number): Promise<Relative[]> {
  // `= any` and the order keep each lookup on its own index, even where one event has most of the held deliveries.
  const { rows } = await sql.query(
    `select found.*, wanted.id as "ofId" from unnest($1::bigint[]) as wanted (id), lateral (
       (select id, 'conflict' as by from webhook_inbox.held where original_id = any (array[wanted.id]) order by original_id limit $2)
       union all
       (select id, 'emitted' from webhook_inbox.held where parent_id = any (array[wanted.id]) order by parent_id limit $2)
     ) found limit $2`,
    [ids, limit],
  );
  return rows;
}
