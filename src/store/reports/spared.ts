import type { Sql } from '../db/database.js';

export interface RetentionStatus {
  days: number;
  /** Bodies that are older than `days`, and that retention keeps for dead jobs. */
  sparedBodies: number;
  /** The groups of the dead jobs have too many members to look at, so more bodies may be spared. */
  truncated: boolean;
  /** When the oldest of those bodies arrived. */
  oldestSparedAt: Date | null;
}

// Each member of a group takes several lookups. The members for 100,000 dead jobs took two seconds, on every scrape.
const MAX_MEMBERS = 10_000;

// No index leads from a group's event to its group. But the event's dedupe key ends with the group's key, or with that
// key and a number.
const GROUP_KEY = '([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})(?::[0-9]+)?$';

/**
 * A dead job keeps its own event's body. A dead job of a group's event also keeps the bodies of the group's members.
 * The search starts from the dead jobs, because there can be millions of old bodies while retention catches up.
 */
export async function readRetentionStatus(sql: Sql, days: number): Promise<RetentionStatus> {
  const { rows } = await sql.query(
    `with dead as materialized (
       select event_id, type from webhook_inbox.jobs
       where handler = any (array(select name from webhook_inbox.handlers)) and state = 'dead'
     ), of_groups as (
       select distinct event_id from dead
       where type ^@ any ('{inbox:group.,app:}') and type like any ('{%.complete,%.changed,%.incomplete}') order by 1
     ), members as materialized (
       select m.event_id from of_groups d left join lateral (
         select m.event_id
         from (select substring(dedupe_key from $2)::uuid as key from webhook_inbox.events where id = d.event_id limit 1) e,
           lateral (select from webhook_inbox.group_announcements where group_key = e.key and event_id = d.event_id limit 1) a,
           lateral (select event_id from webhook_inbox.group_members where group_key = e.key offset 0) m
         offset 0) m on true
       limit $3 + 1
     ), kept as (
       select event_id from dead
       union all
       select event_id from members where (select erased_by is null from webhook_inbox.events where id = event_id)
     )
     select count(distinct event_id)::int as "sparedBodies", (select count(*) > $3 from members) as truncated,
       webhook_inbox.time_of(min(event_id)) as "oldestSparedAt"
     from kept where event_id < (select webhook_inbox.id_at(now() - $1 * interval '24 hours'))`,
    [days, GROUP_KEY, MAX_MEMBERS],
  );
  return { days, ...rows[0] };
}
