// Work that has stopped with no job to show for it. No command dismisses it, so only recent cases are reported.
import type { Sql } from '../db/database.js';

export const RECENT_DAYS = 7;
const MAX_TYPES = 20;

export interface TimedOutGroups {
  source: string;
  count: number;
  /** When the first of the groups timed out. */
  since: Date;
}

/** The groups of these sources that timed out lately, and still lack parts. */
export async function readTimedOutGroups(
  sql: Sql,
  sources: string[],
  timeoutSeconds: number,
): Promise<TimedOutGroups[]> {
  // Unfinished groups are in two indexes, by whether they were ever complete.
  const timedOut = (completed: string) =>
    `select source, incomplete_event_id from webhook_inbox.groups
     where complete_event_id is ${completed} and received < total and erased_at is null and source = any ($1)
       and last_part_at > now() - make_interval(days => $2, secs => $3)
       and incomplete_event_id > (select webhook_inbox.id_at(now() - make_interval(days => $2)))`;
  const { rows } = await sql.query(
    `select source, count(*)::int as count, webhook_inbox.time_of(min(incomplete_event_id)) as since
     from ((${timedOut('null')}) union all (${timedOut('not null')})) found group by source order by source`,
    [sources, RECENT_DAYS, timeoutSeconds],
  );
  return rows;
}

export interface UnhandledType {
  type: string;
  /** When its first recent event was emitted. */
  since: Date;
}

/** The `app:` types that were emitted lately, and that no handler subscribes to. */
export async function readUnhandledTypes(sql: Sql): Promise<UnhandledType[]> {
  const { rows } = await sql.query(
    `select t.type, webhook_inbox.time_of(first.id) as since
     from webhook_inbox.event_types t, lateral (
       select id from webhook_inbox.events
       where (type, id) > (t.type, (select webhook_inbox.id_at(now() - make_interval(days => $1)))) and type <= t.type
       order by type, id limit 1) first
     where t.type like 'app:%' and not exists (select from webhook_inbox.subscriptions where t.type ~ pattern)
     limit $2`,
    [RECENT_DAYS, MAX_TYPES],
  );
  return rows;
}
