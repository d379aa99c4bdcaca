import type { Sql } from '../db/database.js';
import { SHOWN_STATE } from '../jobs/states.js';
import { RATE_LIMITED, SHOWN_NAME } from './handlers.js';

export interface HandlerStatus {
  name: string;
  types: string[];
  replayable: boolean;
  /** Processes that are running it. */
  processes: number;
  paused: boolean;
  /** Set when it paused itself. An operator's pause has no end. */
  pausedUntil: Date | null;
  rateLimit: { max: number; perMs: number } | null;
  /** Its pending jobs wait for the rate limit. */
  rateLimited: boolean;
  /** Jobs whose timer has not run out. They do not count as backlog. */
  scheduled: number;
  nextScheduledAt: Date | null;
  pending: number;
  running: number;
  dead: number;
  /** When the first of its dead jobs died. */
  oldestDeadAt: Date | null;
  /** Pending and running jobs that no running process subscribes to. */
  unserved: number;
  /** When a call of the handler last failed with a deadlock, if that was in the last hour. */
  deadlockedAt: Date | null;
  /** When the event of its oldest pending job arrived, or its timer ran out. */
  oldestPendingAt: Date | null;
}

export async function readHandlerStatus(sql: Sql): Promise<HandlerStatus[]> {
  const { rows } = await sql.query(
    `with counted as materialized (
       select handler, type, ${SHOWN_STATE} as state, count(*), min(due_at) as due_at,
         least(min(not_before), webhook_inbox.time_of(min(event_id) filter (where not_before is null))) as since
       from webhook_inbox.jobs j group by 1, 2, 3
     )
     select ${SHOWN_NAME} as name, h.replayable, h.paused_until > now() as paused,
       case when h.paused_until > now() and isfinite(h.paused_until) then h.paused_until end as "pausedUntil",
       array(select distinct unnest(types) from webhook_inbox.subscriptions where handler = h.name order by 1) as types,
       (select count(*) from webhook_inbox.subscriptions where handler = h.name and running_until > now())::int as processes,
       (select rate_limit from webhook_inbox.subscriptions where handler = h.name
        order by running_until > now() desc nulls last, started_at desc limit 1) as "rateLimit",
       count(*) filter (where c.state = 'pending') > 0 and ${RATE_LIMITED} as "rateLimited",
       coalesce(sum(c.count) filter (where c.state = 'scheduled'), 0)::int as scheduled,
       coalesce(sum(c.count) filter (where c.state = 'pending'), 0)::int as pending,
       coalesce(sum(c.count) filter (where c.state = 'running'), 0)::int as running,
       coalesce(sum(c.count) filter (where c.state = 'dead'), 0)::int as dead,
       coalesce(sum(c.count) filter (where c.state in ('pending', 'running') and not exists (
         select from webhook_inbox.subscriptions where handler = h.name and running_until > now() and c.type ~ pattern)), 0)::int as unserved,
       case when h.deadlocked_at > now() - interval '1 hour' then h.deadlocked_at end as "deadlockedAt",
       min(c.due_at) filter (where c.state = 'dead') as "oldestDeadAt",
       min(c.since) filter (where c.state = 'scheduled') as "nextScheduledAt",
       min(c.since) filter (where c.state = 'pending') as "oldestPendingAt"
     from webhook_inbox.handlers h left join counted c on c.handler = h.name
     group by h.name
     having count(c.handler) > 0 or exists (select from webhook_inbox.subscriptions where handler = h.name)
     order by 1`,
  );
  return rows;
}

export interface SourceStatus {
  name: string;
  lastAcceptedAt: Date | null;
  /** Over the last 24 hours, by outcome. */
  recent: Record<string, number>;
  held: number;
  oldestHeldAt: Date | null;
}

export async function readSourceStatus(sql: Sql, names: string[]): Promise<SourceStatus[]> {
  const { rows } = await sql.query(
    `with recent as (
       select source, json_object_agg(outcome, count) as counts from (
         select source, outcome, sum(count) as count from webhook_inbox.delivery_counts
         where minute > now() - interval '24 hours' group by source, outcome order by outcome) summed
       group by source
     ), held as (
       select source, count(*)::int, min(id) as oldest from webhook_inbox.held
       where body is not null and dismissed_at is null group by source
     )
     select n.name, s.last_accepted_at as "lastAcceptedAt", coalesce(recent.counts, '{}') as recent, coalesce(held.count, 0) as held,
       webhook_inbox.time_of(held.oldest) as "oldestHeldAt"
     from (select unnest($1::text[]) union select source from recent union select source from held) as n (name)
     left join webhook_inbox.sources s using (name) left join recent on recent.source = n.name left join held on held.source = n.name
     order by n.name <> all ($1), n.name`,
    [names],
  );
  return rows;
}

export interface CountAt {
  start: Date;
  outcome: string;
  count: number;
}

export async function readDeliveryCounts(sql: Sql, since: Date, stepMinutes: number): Promise<CountAt[]> {
  const { rows } = await sql.query(
    `select date_bin(make_interval(mins => $2), minute, $1) as start, outcome, sum(count)::float8 as count
     from webhook_inbox.delivery_counts where minute >= $1 group by 1, 2`,
    [since, stepMinutes],
  );
  return rows;
}
