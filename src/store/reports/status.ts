import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import { LOSING_REFUSALS } from '../events/activity.js';
import { RATE_LIMITED, SHOWN_NAME } from './handlers.js';

/** If several states apply to a handler, it has the first of them. */
export const HANDLER_STATES = ['not running', 'paused', 'failing', 'rate limited', 'active'] as const;

export interface CronStatus {
  expression: string;
  timeZone: string;
  /** When its latest tick was made. */
  lastTickAt: Date | null;
}

export interface PartitionStatus {
  concurrency: number | null;
  rateLimit: { max: number; perMs: number } | null;
  /** How many partitions have jobs that wait for their turn. */
  waiting: number;
  /** How many of those wait for the partition's rate limit. */
  rateLimited: number;
}

export interface HandlerStatus {
  name: string;
  state: (typeof HANDLER_STATES)[number];
  /** Set from when three attempts in a row have failed, until an attempt succeeds. */
  failingSince: Date | null;
  types: string[];
  replayable: boolean;
  /** Processes that are running it. */
  processes: number;
  paused: boolean;
  /** Null if it is not paused, or if the time is not known. */
  pausedAt: Date | null;
  /** The operator who paused it. */
  pausedBy: string | null;
  pausedItself: boolean;
  /** Set when it paused itself with `RetryLater`. Any other pause has no end. */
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
  /** The same, but without the time that jobs wait for the limits of their partition. */
  behindSince: Date | null;
  cron: CronStatus | null;
  partition: PartitionStatus | null;
}

function stateOf(status: Omit<HandlerStatus, 'state'>): HandlerStatus['state'] {
  if (status.processes === 0) return 'not running';
  if (status.paused) return 'paused';
  if (status.failingSince) return 'failing';
  return status.rateLimited ? 'rate limited' : 'active';
}

/**
 * SQL: the last such action on the row `h` of `handlers`, while that handler waits for a resume. The range and the joined
 * texts leave the planner only the index by action. The index by handler also has all of the handler's replays.
 */
const lastAction = (action: 'pause' | 'resume') =>
  `select id, actor, action from webhook_inbox.audit
   where h.paused_until = 'infinity' and action between '${action}' and '${action}' and handler || '' = h.name
   order by action desc, id desc limit 1`;

/** SQL: the first or the last job of the row `h` of `handlers` that has died. */
const deadJob = (order: 'asc' | 'desc') =>
  `select due_at, event_id from webhook_inbox.jobs where handler = h.name and state = 'dead' order by due_at ${order} limit 1`;

export async function readHandlerStatus(sql: Sql): Promise<HandlerStatus[]> {
  // Dead jobs can pile up for months. They are counted on their own, because that needs only the index.
  const { rows } = await sql.query(
    `with unfinished as materialized (
       select handler, type, state, state <> 'running' and not_before > now() is true as is_timer, state = 'front' and due_at > now() as is_later,
         count(*), min(deferred_since) as deferred_since, min(due_at) as due_at, max(event_id) as last_id,
         least(min(not_before), webhook_inbox.time_of(min(event_id) filter (where not_before is null))) as since
       from webhook_inbox.jobs where handler = any (array(select name from webhook_inbox.handlers)) and state < 'dead'
       group by 1, 2, 3, 4, 5
     ), dead as materialized (
       select handler, count(*)::int
       from webhook_inbox.jobs where handler = any (array(select name from webhook_inbox.handlers)) and state = 'dead' group by 1
     )
     select ${SHOWN_NAME} as name, h.replayable, h.failing_since as "failingSince", p.*, pause.actor as "pausedBy",
       p.paused and pause.actor is null and (isfinite(h.paused_until) or d.count is not null) as "pausedItself",
       case when p."pausedUntil" is not null then u.deferred_since
         when p.paused then coalesce(webhook_inbox.time_of(pause.id), last_dead.due_at) end as "pausedAt",
       array(select distinct unnest(types) from webhook_inbox.subscriptions where handler = h.name order by 1) as types,
       (select count(*) from webhook_inbox.subscriptions where handler = h.name and running_until > now())::int as processes,
       (select rate_limit from webhook_inbox.subscriptions where handler = h.name
        order by running_until > now() desc nulls last, started_at desc limit 1) as "rateLimit",
       u.pending > 0 and ${RATE_LIMITED} as "rateLimited",
       u.scheduled, u.pending, u.running, coalesce(d.count, 0) as dead, u.unserved,
       case when h.deadlocked_at > now() - interval '1 hour' then h.deadlocked_at end as "deadlockedAt",
       first_dead.due_at as "oldestDeadAt", u."nextScheduledAt", u."oldestPendingAt",
       case when coalesce(h.partition ->> 'concurrency', h.partition ->> 'rateLimit') is null then u."oldestPendingAt"
         else u.turn_since end as "behindSince",
       case when h.partition is not null then json_build_object('concurrency', h.partition -> 'concurrency',
         'rateLimit', h.partition -> 'rateLimit', 'waiting', u.partitions, 'rateLimited', u.limited_partitions) end as partition,
       h.cron, h.time_zone as "timeZone",
       case when h.cron is not null then webhook_inbox.time_of(greatest(u.last_id, last_dead.event_id, (
         select max(event_id) from webhook_inbox.done_jobs where handler = h.name and type = 'inbox:tick'))) end as "lastTickAt"
     from webhook_inbox.handlers h
     cross join lateral (
       select h.paused_until > now() as paused,
         case when h.paused_until > now() and isfinite(h.paused_until) then h.paused_until end as "pausedUntil") p
     cross join lateral (
       select coalesce(sum(count) filter (where is_timer), 0)::int as scheduled,
         coalesce(sum(count) filter (where not is_timer and state <> 'running'), 0)::int as pending,
         coalesce(sum(count) filter (where state = 'running'), 0)::int as running,
         coalesce(sum(count) filter (where not is_timer and not exists (
           select from webhook_inbox.subscriptions where handler = h.name and running_until > now() and c.type ~ pattern)), 0)::int as unserved,
         min(since) filter (where is_timer) as "nextScheduledAt",
         min(since) filter (where not is_timer and state <> 'running') as "oldestPendingAt",
         -- A partition's first job stands in the queue for the partition, from its due time on.
         min(case state when 'front' then due_at else since end)
           filter (where not is_timer and state not in ('running', 'behind') and not is_later) as turn_since,
         coalesce(sum(count) filter (where state = 'front' and not is_timer), 0) as partitions,
         coalesce(sum(count) filter (where not is_timer and is_later), 0) as limited_partitions,
         min(deferred_since) as deferred_since, max(last_id) as last_id
       from unfinished c where c.handler = h.name) u
     left join dead d on d.handler = h.name
     left join lateral (${deadJob('asc')}) first_dead on true
     left join lateral (${deadJob('desc')}) last_dead on true
     left join lateral (
       select * from ((${lastAction('pause')}) union all (${lastAction('resume')})) actions order by id desc limit 1
     ) pause on pause.action = 'pause'
     where u.scheduled + u.pending + u.running > 0 or d.count > 0
       or exists (select from webhook_inbox.subscriptions where handler = h.name)
     order by 1`,
  );
  return rows.map(({ name, pausedBy, cron, timeZone, lastTickAt, ...rest }) => ({
    name,
    state: stateOf(rest),
    ...rest,
    pausedBy: pausedBy && fromStored(pausedBy),
    cron: cron && { expression: cron, timeZone, lastTickAt },
  }));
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

export interface LostDeliveries {
  source: string;
  /** The refusals' code. */
  reason: string;
  count: number;
  since: Date;
}

/** The refusals of the last 24 hours that no retry can get past. */
export async function readLostDeliveries(sql: Sql): Promise<LostDeliveries[]> {
  const { rows } = await sql.query(
    `select source, outcome as reason, sum(count)::float8 as count, min(minute) as since from webhook_inbox.delivery_counts
     where minute > now() - interval '24 hours' and outcome = any ($1) group by 1, 2 order by 1, 2`,
    [LOSING_REFUSALS],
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
