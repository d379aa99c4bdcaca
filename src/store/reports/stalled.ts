// Work that has stopped with no job to show for it. No command dismisses it, so only recent cases are reported.
import type { Sql } from '../db/database.js';
import { IS_JOIN_EVENT } from '../events/app-keys.js';

export const RECENT_DAYS = 7;
const MAX_TYPES = 20;

/** SQL: the lowest id that is recent. */
const RECENT_ID = `webhook_inbox.id_at(now() - interval '${RECENT_DAYS} days')`;

/** SQL: the `app:` types that no handler subscribes to. */
const UNSUBSCRIBED = `select type from webhook_inbox.event_types t
  where type like 'app:%' and not exists (select from webhook_inbox.subscriptions where t.type ~ pattern)`;

export interface TimedOutGroups {
  source: string;
  /** For joins: the type of their timeout event. */
  type?: string;
  count: number;
  /** When the first of the groups timed out. */
  since: Date;
}

/** Senders' groups that timed out lately, and still lack parts. */
export async function readTimedOutGroups(sql: Sql, timeoutSeconds: number): Promise<TimedOutGroups[]> {
  // Unfinished groups are in two indexes, by whether they were ever complete.
  const timedOut = (completed: string) =>
    `select source, incomplete_event_id from webhook_inbox.groups
     where complete_event_id is ${completed} and received < total and erased_at is null and source <> 'app'
       and last_part_at > now() - make_interval(days => ${RECENT_DAYS}, secs => $1) and incomplete_event_id > (select ${RECENT_ID})`;
  const { rows } = await sql.query(
    `select source, count(*)::int, webhook_inbox.time_of(min(incomplete_event_id)) as since
     from ((${timedOut('null')}) union all (${timedOut('not null')})) found group by source order by source`,
    [timeoutSeconds],
  );
  return rows;
}

/**
 * The same for joins, if no handler subscribes to their timeout. With such a handler, a timeout is a normal step.
 * A join may have any timeout, so this starts from the timeout events. Their dedupe keys have the join's key after "#".
 */
export async function readTimedOutJoins(sql: Sql): Promise<TimedOutGroups[]> {
  // In one query, the planner would expect many such types, and compile the query for longer than it takes to run.
  const { rows: types } = await sql.query(`${UNSUBSCRIBED} and type like '%.incomplete' limit ${MAX_TYPES}`);
  if (types.length === 0) return [];
  const { rows } = await sql.query(
    `select 'app' as source, type, count(*)::int, webhook_inbox.time_of(min(id)) as since from webhook_inbox.events e
     where type = any ($1) and id > ${RECENT_ID} and case when ${IS_JOIN_EVENT} then (
       select incomplete_event_id = e.id and received < total from webhook_inbox.groups
       where key = left(split_part(e.dedupe_key, '#', 2), 36)::uuid) end
     group by type order by type`,
    [types.map(({ type }) => type)],
  );
  return rows;
}

export interface UnhandledType {
  type: string;
  /** When its first recent event was emitted. */
  since: Date;
}

/**
 * The `app:` types that were emitted lately, and that no handler subscribes to. A join's parts need no handler, and of a
 * join's own events only `.complete` does.
 */
export async function readUnhandledTypes(sql: Sql): Promise<UnhandledType[]> {
  const { rows } = await sql.query(
    `select t.type, webhook_inbox.time_of(first.id) as since from (${UNSUBSCRIBED}) t, lateral (
       select id, ${IS_JOIN_EVENT} as is_of_join from webhook_inbox.events
       where (type, id) > (t.type, ${RECENT_ID}) and type <= t.type order by type, id limit 1) first
     where case when is_of_join then t.type like '%.complete'
       else (select true from webhook_inbox.group_members where event_id = first.id limit 1) is null end
     limit $1`,
    [MAX_TYPES],
  );
  return rows;
}
