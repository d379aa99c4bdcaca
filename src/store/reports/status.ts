import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';

export interface HandlerStatus {
  name: string;
  types: string[];
  replayable: boolean;
  /** Processes that are running it. */
  processes: number;
  paused: boolean;
  /** Set when it paused itself. An operator's pause has no end. */
  pausedUntil: Date | null;
  pending: number;
  running: number;
  dead: number;
  /** Pending jobs that no running process subscribes to. */
  unserved: number;
  /** When the event of its oldest pending job arrived. */
  oldestPendingAt: Date | null;
}

export async function readHandlerStatus(sql: Sql): Promise<HandlerStatus[]> {
  const { rows } = await sql.query(
    `with counted as materialized (
       select handler, type, state, count(*), min(event_id) as oldest from webhook_inbox.jobs group by handler, type, state
     )
     select h.name, h.replayable, h.paused_until > now() as paused,
       case when h.paused_until > now() and isfinite(h.paused_until) then h.paused_until end as "pausedUntil",
       array(select distinct unnest(types) from webhook_inbox.subscriptions where handler = h.name order by 1) as types,
       (select count(*) from webhook_inbox.subscriptions where handler = h.name and running_until > now())::int as processes,
       coalesce(sum(c.count) filter (where c.state not in ('running', 'dead')), 0)::int as pending,
       coalesce(sum(c.count) filter (where c.state = 'running'), 0)::int as running,
       coalesce(sum(c.count) filter (where c.state = 'dead'), 0)::int as dead,
       coalesce(sum(c.count) filter (where c.state <> 'dead' and not exists (
         select from webhook_inbox.subscriptions where handler = h.name and running_until > now() and c.type ~ pattern)), 0)::int as unserved,
       webhook_inbox.time_of(min(c.oldest) filter (where c.state not in ('running', 'dead'))) as "oldestPendingAt"
     from webhook_inbox.handlers h left join counted c on c.handler = h.name
     group by h.name
     having count(c.handler) > 0 or exists (select from webhook_inbox.subscriptions where handler = h.name)
     order by h.name`,
  );
  return rows;
}

export interface SourceStatus {
  name: string;
  lastAcceptedAt: Date | null;
  /** Over the last 24 hours, by outcome. */
  recent: Record<string, number>;
  held: number;
}

export async function readSourceStatus(sql: Sql, names: string[]): Promise<SourceStatus[]> {
  const { rows } = await sql.query(
    `with recent as (
       select source, json_object_agg(outcome, count) as counts from (
         select source, outcome, sum(count) as count from webhook_inbox.delivery_counts
         where minute > now() - interval '24 hours' group by source, outcome order by outcome) summed
       group by source
     ), held as (
       select source, count(*)::int from webhook_inbox.held where body is not null group by source
     )
     select n.name, s.last_accepted_at as "lastAcceptedAt", coalesce(recent.counts, '{}') as recent, coalesce(held.count, 0) as held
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

export interface DeadGroup {
  handler: string;
  error: string;
  count: number;
  latestEventId: string;
  lastDiedAt: Date;
  /** Of the latest event's job. */
  message: string;
}

export async function readDeadGroups(sql: Sql): Promise<DeadGroup[]> {
  const { rows } = await sql.query<DeadGroup>(
    `select g.*, coalesce((select message from webhook_inbox.attempts
       where event_id = g."latestEventId" and handler = g.handler order by position desc limit 1), '') as message
     from (select handler, error, count(*)::int, max(event_id) as "latestEventId", max(due_at) as "lastDiedAt"
           from webhook_inbox.jobs where state = 'dead' group by handler, error order by 3 desc, 1, 2 limit 100) g`,
  );
  return rows.map((row) => ({ ...row, error: fromStored(row.error), message: fromStored(row.message) }));
}
