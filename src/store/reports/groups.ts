import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';

const MAX_MISSING = 100;
const MAX_OTHERS = 20;

export interface GroupRecord {
  key: string;
  source: string;
  kind: string;
  groupId: string;
  total: number;
  received: number;
  state: 'waiting' | 'complete' | 'incomplete' | 'erased';
  lastPartAt: Date;
  /** The latest event that the inbox made for it. */
  eventId: string | null;
  /** The lowest 100 indexes that have not come, with both ends while the numbering is unknown. */
  missing: number[];
  /** For a join whose `of` is a list: the name of each index. */
  partNames: string[] | null;
  /** For a waiting join that has its own `timeoutMs`. */
  timesOutAt: Date | null;
  /** The missing indexes that a held delivery would fill. */
  held: { index: number; heldId: string }[];
}

export interface GroupScope {
  key?: string | undefined;
  /** The sender's id for it, in any case. */
  groupId?: string | undefined;
  /** Only the groups that this event belongs to. */
  partId?: string | undefined;
  /** Only the groups that any of these events belongs to. */
  memberIds?: string[] | undefined;
  unfinished?: boolean | undefined;
  /** Rows come from after this one, most recently added to first. */
  after?: { micros: string; key: string } | undefined;
}

/**
 * SQL: the groups whose parts are all held. They get no row in `groups`, because a held delivery may have a wrong total,
 * and a stored total never shrinks.
 */
const ONLY_HELD = `(
  select group_key as key, min(h.source) as source, min(kind) as kind, group_id, max(total) as total, 0 as received,
    webhook_inbox.time_of(max(held_id)) as last_part_at
  from webhook_inbox.held_parts p join webhook_inbox.held h on h.id = held_id
  where h.body is not null and dismissed_at is null and kind is not null
    and (select true from webhook_inbox.groups where key = p.group_key) is null
  group by group_key, group_id)`;

export async function readGroups(
  sql: Sql,
  scope: GroupScope,
  limit: number,
): Promise<(GroupRecord & { cursor: string })[]> {
  const select = (groups: string, which: string, g = 'g') =>
    `(select ${g} as g, key, last_part_at from ${groups} g
      where ${which} and ($1::uuid is null or key = $1)
        and ($2::bigint[] is null or key = any (array(select group_key from webhook_inbox.group_members where event_id = any ($2))))
        and ($3::text is null or hashtextextended(lower(group_id collate "C"), 0) = hashtextextended(lower($3 collate "C"), 0))
        and ($4::bigint is null or (last_part_at, key) < ('epoch'::timestamptz + $4 * interval '1 microsecond', $5::uuid))
      order by last_part_at desc, key desc limit $6)`;
  // Unfinished groups are in two indexes, by whether they were ever complete.
  const conditions = scope.unfinished
    ? ['null', 'not null'].map((was) => `complete_event_id is ${was} and received < total and erased_at is null`)
    : ['true'];
  const found = conditions.map((which) => select('webhook_inbox.groups', which));
  if (!scope.partId && !scope.memberIds)
    found.push(select(ONLY_HELD, 'true', 'jsonb_populate_record(null::webhook_inbox.groups, to_jsonb(g))'));
  const { rows } = await sql.query(
    `select key, (g).source, (g).kind, (g).group_id as "groupId", (g).total::float8, (g).received::float8,
       last_part_at as "lastPartAt", (g).part_names as "partNames",
       case when (g).received < (g).total and (g).incomplete_event_id is null then last_part_at + (g).timeout end as "timesOutAt",
       case when (g).erased_at is not null then 'erased' when (g).received >= (g).total then 'complete'
         when (g).incomplete_event_id is not null then 'incomplete' else 'waiting' end as state,
       greatest((g).complete_event_id, (g).changed_event_id, (g).incomplete_event_id) as "eventId",
       to_json(${fn.missing_indexes}(g, $7)) as missing,
       (select coalesce(json_agg(h), '[]') from (
          select distinct on (index) index, held_id::text as "heldId" from webhook_inbox.held_parts p
          where group_key = page.key and (g).received < (g).total
            and (select body is not null from webhook_inbox.held where id = p.held_id)
            and (select true from webhook_inbox.group_parts where group_key = p.group_key and index = p.index) is null
          order by index, held_id desc limit $7) h) as held,
       (extract(epoch from last_part_at) * 1000000)::bigint::text || '_' || key::text as cursor
     from (select * from (${found.join(' union all ')}) found order by last_part_at desc, key desc limit $6) page
     order by last_part_at desc, key desc`,
    [
      scope.key,
      scope.partId ? [scope.partId] : scope.memberIds,
      scope.groupId && toStored(scope.groupId),
      scope.after?.micros,
      scope.after?.key,
      limit,
      MAX_MISSING,
    ],
  );
  return rows.map((row) => ({
    ...row,
    kind: fromStored(row.kind),
    groupId: fromStored(row.groupId),
    partNames: row.partNames?.map(fromStored) ?? null,
  }));
}

export interface PartIds {
  index: number;
  eventId: string;
  /** The newest of the other events for this index. */
  otherIds: string[];
}

export async function readPartIds(sql: Sql, key: string, afterIndex: number, limit: number): Promise<PartIds[]> {
  const { rows } = await sql.query(
    `select p.index::float8, event_id as "eventId",
       array(select r.event_id::text from webhook_inbox.group_runners_up r where group_key = $1 and index = p.index
             order by r.event_id desc limit $4) as "otherIds"
     from webhook_inbox.group_parts p where group_key = $1 and p.index > $2 order by p.index limit $3`,
    [key, afterIndex, limit, MAX_OTHERS],
  );
  return rows;
}

/** The newest events that the inbox made for these groups. */
export async function readSystemEvents(
  sql: Sql,
  keys: string[],
  limit: number,
): Promise<{ id: string; key: string }[]> {
  const { rows } = await sql.query(
    `select event_id as id, group_key as key from webhook_inbox.group_announcements
     where group_key = any ($1) order by event_id desc limit $2`,
    [keys, limit],
  );
  return rows;
}
