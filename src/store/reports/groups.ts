import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';

export interface GroupRecord {
  key: string;
  source: string;
  kind: string;
  groupId: string;
  total: number;
  received: number;
  state: 'waiting' | 'complete' | 'incomplete';
  lastPartAt: Date;
  /** The latest event that the inbox made for it. */
  eventId: string | null;
}

export interface GroupScope {
  key?: string | undefined;
  /** Only the groups that this event is a part of. */
  partId?: string | undefined;
  unfinished?: boolean | undefined;
  /** Rows come from after this one, most recently added to first. */
  after?: { micros: string; key: string } | undefined;
}

export async function readGroups(
  sql: Sql,
  scope: GroupScope,
  limit: number,
): Promise<(GroupRecord & { cursor: string })[]> {
  const { rows } = await sql.query(
    `select key, source, kind, group_id as "groupId", total::float8, received::float8, last_part_at as "lastPartAt",
       case when complete_event_id is not null then 'complete' when incomplete_event_id is not null then 'incomplete'
         else 'waiting' end as state,
       coalesce(complete_event_id, incomplete_event_id) as "eventId",
       (extract(epoch from last_part_at) * 1000000)::bigint::text || '_' || key::text as cursor
     from webhook_inbox.groups
     where ($1::uuid is null or key = $1) and (not $3 or complete_event_id is null)
       and ($2::bigint is null or key = any (array(select group_key from webhook_inbox.group_parts where event_id = $2)))
       and ($4::bigint is null or (last_part_at, key) < ('epoch'::timestamptz + $4 * interval '1 microsecond', $5::uuid))
     order by last_part_at desc, key desc limit $6`,
    [scope.key, scope.partId, scope.unfinished ?? false, scope.after?.micros, scope.after?.key, limit],
  );
  return rows.map((row) => ({ ...row, kind: fromStored(row.kind), groupId: fromStored(row.groupId) }));
}

export async function readPartIds(
  sql: Sql,
  key: string,
  afterIndex: number,
  limit: number,
): Promise<{ index: number; eventId: string }[]> {
  const { rows } = await sql.query(
    `select p.index::float8, event_id as "eventId" from webhook_inbox.group_parts p
     where group_key = $1 and p.index > $2 order by p.index limit $3`,
    [key, afterIndex, limit],
  );
  return rows;
}
