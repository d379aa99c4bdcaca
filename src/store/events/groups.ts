import { fn } from '../../generated/sql.js';
import type { GroupPart } from '../../sources/define.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { type EventRow, type StoredEvent, toEvent } from './stored-event.js';

const MEMBERS_PER_READ = 50;
const BYTES_PER_READ = 4 * 2 ** 20;

/** As `add_parts` and `index_held` take them. */
export const toPartRows = (parts: GroupPart[] | undefined) =>
  parts?.length
    ? parts.map(({ kind, id, index, total, rank }) => ({ kind: toStored(kind), id: toStored(id), index, total, rank }))
    : undefined;

/** One of a group's events. */
export interface Member {
  index: string;
  eventId: string;
  /** False if a better event has its index. */
  isPart: boolean;
  /** Absent if it was erased. */
  event: StoredEvent | undefined;
  erasedByOperator: boolean;
}

/** The next few parts, or with `all` the next few events, by index and then by age. */
export async function readMembers(
  sql: Sql,
  group: { source: string; kind: string; groupId: string },
  all: boolean,
  after: Member | undefined,
): Promise<Member[]> {
  const { rows } = await sql.query<EventRow & { index: string; is_part: boolean; by_operator: boolean | null }>(
    `with next as materialized (
       select *, row_number() over (order by index, event_id) as n from (
         (select index, event_id, true as is_part from webhook_inbox.group_parts
          where group_key = (select webhook_inbox.group_key($1, $2, $3))
            and index >= $5 and (index > $5 or $4 and event_id > $6) order by index limit $7)
         union all
         (select index, event_id, false from webhook_inbox.group_runners_up
          where $4 and group_key = (select webhook_inbox.group_key($1, $2, $3)) and (index, event_id) > ($5, $6)
          order by index, event_id limit $7)
         order by index, event_id limit $7) members
     )
     select index, is_part, e.*,
       case when body is null then (select erased_by = 'operator' from webhook_inbox.events where id = e.id) end as by_operator
     from next join ${fn.read_events}(array(select event_id from next order by n), $8) e using (n)
     order by n`,
    [
      group.source,
      toStored(group.kind),
      toStored(group.groupId),
      all,
      after?.index ?? -1,
      after?.eventId ?? 0,
      MEMBERS_PER_READ,
      BYTES_PER_READ,
    ],
  );
  return rows.map((row) => ({
    index: row.index,
    eventId: row.id,
    isPart: row.is_part,
    event: row.body ? toEvent(sql.keyring, row) : undefined,
    erasedByOperator: row.by_operator ?? false,
  }));
}

/** SQL: the row of `groups` waits for a part, and has not timed out. */
export const AWAITS_TIMEOUT = 'received < total and incomplete_event_id is null and erased_at is null';

/**
 * Makes the timeout event of up to `limit` groups that have waited too long for a part. Returns how many groups it
 * changed. `timeoutSeconds` is for the groups that have no timeout of their own.
 */
export async function timeOutGroups(sql: Sql, timeoutSeconds: number, limit: number): Promise<number> {
  // Unfinished groups are in three indexes, so this query runs once for each. An erasure by 0.1.0 did not mark the group.
  const overdue = (condition: string, since: string, before: string) =>
    `select key, source <> 'app' and ${fn.has_erased_part}(key) as erased from webhook_inbox.groups
     where ${condition} and ${AWAITS_TIMEOUT} and ${since} < ${before} order by ${since} limit $2 for update skip locked`;
  const byDefault = (completed: string) =>
    overdue(
      `complete_event_id is ${completed} and timeout is null`,
      'last_part_at',
      'now() - make_interval(secs => $1)',
    );
  const byOwnTimeout = overdue(
    'timeout is not null',
    `(last_part_at at time zone 'UTC') + timeout`,
    `now() at time zone 'UTC'`,
  );
  const { rowCount } = await sql.query(
    `with never_whole as (${byDefault('null')}), grown as (${byDefault('not null')}), joins as (${byOwnTimeout}),
       overdue as materialized (table never_whole union all table grown union all table joins limit $2)
     update webhook_inbox.groups g set erased_at = case when overdue.erased then now() end,
       announcements = announcements + 1,
       incomplete_event_id = case when not overdue.erased then ${fn.make_group_event}('incomplete', g) end
     from overdue where g.key = overdue.key and g.key = any (array(select key from overdue))`,
    [timeoutSeconds, limit],
  );
  return rowCount ?? 0;
}

/**
 * For an operator's erasure. Each group that has one of these events as a part is marked as erased, and the jobs of its
 * timeout event are cancelled. In a join, an erased part still counts, so a join is only locked.
 * Call this before taking a serial lock, because intake locks groups first.
 */
export async function eraseFromGroups(sql: Sql, eventIds: string[]): Promise<void> {
  const locked = await sql.query(
    `select key from webhook_inbox.groups
     where key = any (array(select group_key from webhook_inbox.group_members where event_id = any ($1))) order by key for update`,
    [eventIds],
  );
  if (locked.rowCount === 0) return;
  await sql.query(
    `with marked as (
       update webhook_inbox.groups set erased_at = now()
       where key = any (array(select group_key from webhook_inbox.group_parts where event_id = any ($1))) and source <> 'app'
       returning incomplete_event_id
     )
     select ${fn.cancel_timeout_jobs}(incomplete_event_id) from marked where incomplete_event_id is not null`,
    [eventIds],
  );
}
