import type { Headers } from '../../sources/signature.js';
import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import { decryptBody, decryptJson } from '../encryption/columns.js';
import { MAX_REFS } from '../events/emitted.js';
import { storedNames, toNames } from '../events/refs.js';

/** An event or a held delivery, with all that is needed to send it again. */
export interface ExportRow {
  id: string;
  source: string;
  /** A conflict has the type and dedupe key of its original. An invalid delivery has its source's name as its type. */
  type: string;
  dedupeKey: string;
  receivedAt: Date;
  /** Why the delivery is held, or null for an event. */
  held: 'invalid' | 'conflict' | null;
  parentId: string | null;
  notBefore: Date | null;
  /** For an event that the user's app emitted into joins: the option `group` for each join. */
  joins: object[] | null;
  /** For an event that the user's app emitted: its option `refs`. */
  refs: string[] | null;
  headers: Headers;
  body: Buffer;
}

/** SQL: `joins` for the row `sized`. Stored text is the inside of a JSON string. */
const JOINS = `select json_agg(json_build_object(
    'kind', kind, 'id', format('"%s"', group_id)::json,
    'part', coalesce(('"' || part_names[index + 1] || '"')::json, to_json(index)),
    'of', coalesce(('["' || array_to_string(part_names, '","') || '"]')::json, to_json(total)),
    'timeoutMs', extract(epoch from timeout) * 1000))
  from webhook_inbox.group_members join webhook_inbox.groups on key = group_key where event_id = sized.id`;

/** The oldest of these deliveries that still have their body, as many as make up `maxBytes`. */
export async function readForExport(sql: Sql, ids: string[], maxBytes: number): Promise<ExportRow[]> {
  const { rows } = await sql.query(
    `select id, source, type, dedupe_key as "dedupeKey", webhook_inbox.time_of(id) as "receivedAt", held,
       parent_id as "parentId", not_before as "notBefore", coalesce(headers, '{}') as headers, body, encrypted_with,
       case when source = 'app' and parent_id is null then (${JOINS}) end as joins,
       case when source = 'app' and parent_id is null then ${storedNames('sized.id', '1')} end as refs
     from (
       select *, sum(size) over (order by id) - size as bytes_before from (
         select id, source, type, dedupe_key, null as held, parent_id, not_before, headers, size, body, encrypted_with
         from webhook_inbox.events where id = any ($1) and erased_by is null
         union all
         select h.id, h.source, coalesce(e.type, h.source), coalesce(e.dedupe_key, ''), h.reason, h.parent_id, e.not_before,
           h.headers, h.size, h.body, h.encrypted_with
         from webhook_inbox.held h left join webhook_inbox.events e on e.id = h.original_id
         where h.id = any ($1) and h.body is not null) stored
     ) sized where bytes_before < $2 order by id`,
    [ids, maxBytes],
  );
  const { keyring } = sql;
  return rows.map(({ encrypted_with, ...row }) => ({
    ...row,
    type: fromStored(row.type),
    dedupeKey: fromStored(row.dedupeKey),
    body: decryptBody(keyring, { ...row, encrypted_with }),
    headers: decryptJson(keyring, 'headers', row.headers, row.id),
    refs: row.refs?.length ? toNames(keyring, row.refs, row.id).slice(0, MAX_REFS) : null,
  }));
}

/** How many of these deliveries still have their body, and how many of those are held or are `inbox:` events. */
export async function countForExport(
  sql: Sql,
  ids: string[],
): Promise<{ count: number; held: number; system: number }> {
  const { rows } = await sql.query(
    `select (e.count + h.count)::int as count, h.count::int as held, e.system::int
     from (select count(*), count(*) filter (where source = 'inbox') as system
           from webhook_inbox.events where id = any ($1) and erased_by is null) e,
       (select count(*) from webhook_inbox.held where id = any ($1) and body is not null) h`,
    [ids],
  );
  return rows[0];
}
