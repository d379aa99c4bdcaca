import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';
import { readableBody } from '../encryption/columns.js';
import { IS_JOIN_EVENT } from '../events/app-keys.js';
import { emittedKeyOf } from './records.js';

/** An event or held delivery, and the one through which it was reached. */
export interface Relative {
  id: string;
  by: 'parent' | 'emitted' | 'conflict' | 'released' | 'held';
  ofId: string;
}

/**
 * The event or held delivery with this id, the events of these sources that have this dedupe key, and the events that
 * were emitted with this key.
 */
export async function readNamed(sql: Sql, id: string | undefined, sources: string[], key: string): Promise<string[]> {
  const { rows } = await sql.query(
    `select id from webhook_inbox.events where id = $1
     union select id from webhook_inbox.held where id = $1
     union select id from webhook_inbox.events
       where key_hash = any (array(select webhook_inbox.hash_key(source || ':' || $3) from unnest($2::text[]) source
         union all select webhook_inbox.hash_key(type || ':' || $3) from webhook_inbox.event_types where starts_with(type, 'app:')))`,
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

/** The held deliveries that conflict with these events, or that the jobs of `emitterIds` emitted. */
export async function readHeldRelatives(
  sql: Sql,
  ids: string[],
  emitterIds: string[],
  limit: number,
): Promise<Relative[]> {
  // `= any` and the order keep each lookup on its own index, even where one event has most of the held deliveries.
  const { rows } = await sql.query(
    `select found.*, wanted.id as "ofId" from unnest($1::bigint[]) as wanted (id), lateral (
       (select id, 'conflict' as by from webhook_inbox.held where original_id = any (array[wanted.id]) order by original_id limit $2)
       union all
       (select id, 'emitted' from webhook_inbox.held where parent_id = any (array[wanted.id]) and wanted.id = any ($3) order by parent_id limit $2)
     ) found limit $2`,
    [ids, limit, emitterIds],
  );
  return rows;
}

/** Those of these events that name several documents, and that have emitted something. */
export async function readRuns(sql: Sql, ids: string[]): Promise<string[]> {
  const { rows } = await sql.query(
    `select id from unnest($1::bigint[]) as wanted (id)
     where (select true from webhook_inbox.refs where id = wanted.id and document = 2 limit 1) and coalesce(
       (select true from webhook_inbox.events where parent_id = any (array[wanted.id]) order by parent_id limit 1),
       (select true from webhook_inbox.held where parent_id = any (array[wanted.id]) order by parent_id limit 1))`,
    [ids],
  );
  return rows.map(({ id }) => id);
}

/** Among descendants, these are the events of groups and joins. */
export async function readEventsOfGroups(sql: Sql, ids: string[]): Promise<string[]> {
  if (ids.length === 0) return [];
  const { rows } = await sql.query(
    `select id from webhook_inbox.events where id = any ($1) and (parent_id is null or ${IS_JOIN_EVENT})`,
    [ids],
  );
  return rows.map(({ id }) => id);
}

/** An event that another event caused, or an emit that is held. */
export interface Child {
  id: string;
  parentId: string;
  /** Null if it is held. */
  type: string | null;
  /** The key that it was emitted with. */
  key: string | null;
  /** Empty if the body is gone or was not read. */
  body: string;
}

/** Reads the smallest bodies first, up to `maxBytes` in all. */
export async function readChildren(sql: Sql, ids: string[], maxBytes: number): Promise<Child[]> {
  if (ids.length === 0) return [];
  const { rows } = await sql.query(
    `select child.id, wanted.id as "parentId", type, dedupe_key, encrypted_with,
       case when sum(size) over (order by size rows unbounded preceding) <= $2 then body end as body
     from unnest($1::bigint[]) as wanted (id), lateral (
       (select id, type, dedupe_key, size, body, encrypted_with from webhook_inbox.events where parent_id = any (array[wanted.id]) order by parent_id)
       union all
       (select id, null, null, size, body, encrypted_with from webhook_inbox.held where parent_id = any (array[wanted.id]) order by parent_id)
     ) child`,
    [ids, maxBytes],
  );
  return rows.map(({ id, parentId, type, dedupe_key, body, encrypted_with }) => ({
    id,
    parentId,
    type,
    key: type && emittedKeyOf(type, fromStored(dedupe_key)),
    body: readableBody(sql.keyring, { id, body, encrypted_with })?.toString() ?? '',
  }));
}
