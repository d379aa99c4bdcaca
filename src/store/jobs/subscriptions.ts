import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { type PartitionLimits, resetChangedPartitions } from './partitions.js';

/** A stretch of events that a handler handled under another stored name. */
export interface MergedName {
  name: string;
  fromId: string;
  toId: string;
}

export interface StoredHandler {
  /** The name that it is stored under: the first that it had. */
  id: string;
  /** What users call it now. */
  name: string;
  otherNames: string[];
  merged: MergedName[];
  /** The types that it subscribes to. A forgotten handler has none. */
  types: string[];
  running: boolean;
}

export interface Subscription {
  id: string;
  name: string;
  formerly: string[];
  types: string[];
  pattern: string;
  maxAttempts: number;
  replayable: boolean;
  batchSize: number | undefined;
  hasSerialKey: boolean;
  rateLimit: { max: number; perMs: number } | undefined;
  partition: PartitionLimits | undefined;
  cron: { expression: string; timeZone: string } | undefined;
}

// The caller's objects also hold the handlers' code, which must stay out of the JSON.
const toRow = (subscription: Subscription) => ({
  id: subscription.id,
  name: subscription.name,
  formerly: subscription.formerly,
  types: subscription.types,
  pattern: subscription.pattern,
  maxAttempts: subscription.maxAttempts,
  replayable: subscription.replayable,
  batchSize: subscription.batchSize,
  hasSerialKey: subscription.hasSerialKey,
  rateLimit: subscription.rateLimit,
  partition: subscription.partition,
  ...subscription.cron,
});

const toJson = (subscriptions: Subscription[]) => JSON.stringify(subscriptions.map(toRow));

export async function readStoredHandlers(sql: Sql): Promise<StoredHandler[]> {
  const { rows } = await sql.query(
    `select name as id, coalesce(current_name, name) as name, other_names as "otherNames", merged,
       array(select distinct unnest(types) from webhook_inbox.subscriptions where handler = h.name) as types,
       exists (select from webhook_inbox.subscriptions where handler = h.name and running_until > now()) as running
     from webhook_inbox.handlers h order by h.name`,
  );
  return rows;
}

export async function mergeHandler(sql: Sql, kept: string, other: string): Promise<void> {
  await sql.query(`select ${fn.merge_handler}($1, $2)`, [kept, other]);
}

export async function registerHandlers(sql: Sql, subscriptions: Subscription[]): Promise<void> {
  await resetChangedPartitions(sql, subscriptions);
  await sql.query(
    `insert into webhook_inbox.handlers as h (name, current_name, other_names, max_attempts, replayable, batch_size, has_serial_key,
       partition, cron, time_zone, ticked_until)
     select id, nullif(name, id), array_remove(formerly || name, id), "maxAttempts", replayable, "batchSize", "hasSerialKey",
       partition, expression, "timeZone", case when expression is not null then now() end
     from jsonb_to_recordset($1) as s (id text, name text, formerly text[], "maxAttempts" int, replayable boolean,
       "batchSize" int, "hasSerialKey" boolean, partition jsonb, expression text, "timeZone" text)
     order by id
     on conflict (name) do update set
       current_name = excluded.current_name, max_attempts = excluded.max_attempts, batch_size = excluded.batch_size,
       has_serial_key = excluded.has_serial_key, partition = excluded.partition, cron = excluded.cron, time_zone = excluded.time_zone,
       -- The times before an expression was registered are not missed.
       ticked_until = case when (h.cron, h.time_zone) = (excluded.cron, excluded.time_zone) then h.ticked_until
         else greatest(h.ticked_until, excluded.ticked_until) end,
       other_names = array(select distinct unnest(h.other_names || excluded.other_names))`,
    [toJson(subscriptions)],
  );
}

export interface Presence {
  keptSeconds: number;
  /** Null for a receiver, which knows of the handlers but does not run them. */
  runningSeconds: number | null;
  /** Whether to add the rows that are missing. */
  adds: boolean;
}

/**
 * Renews this process's subscriptions, and drops those of earlier processes of the same handlers that have ended.
 * A receiver drops no worker's subscriptions, because the receiver's files may be older than the worker's.
 */
export async function subscribe(
  sql: Sql,
  process: string,
  subscriptions: Subscription[],
  { keptSeconds, runningSeconds, adds }: Presence,
): Promise<void> {
  await sql.query(
    `with own as (
       insert into webhook_inbox.subscriptions (handler, process, types, pattern, allows_replay, rate_limit, kept_until, running_until)
       select id, $1, types, pattern, replayable, "rateLimit", now() + make_interval(secs => $3), now() + make_interval(secs => $4)
       from jsonb_to_recordset($2) as s (id text, types text[], pattern text, replayable boolean, "rateLimit" jsonb)
       where $5 or (select true from webhook_inbox.subscriptions where handler = s.id and process = $1 for update)
       on conflict (handler, process) do update set kept_until = excluded.kept_until, running_until = excluded.running_until
       returning *
     )
     delete from webhook_inbox.subscriptions where (handler, process) in (
       select earlier.handler, earlier.process from webhook_inbox.subscriptions earlier join own using (handler)
       where earlier.started_at < own.started_at and earlier.kept_until < now()
         and (earlier.running_until is null or own.running_until is not null)
       for update of earlier skip locked)`,
    [process, toJson(subscriptions), keptSeconds, runningSeconds, adds],
  );
  // A handler is replayable only if every subscription allows it, so that an older replica cannot make it replayable.
  await sql.query(
    `update webhook_inbox.handlers set replayable = strictest.allows_replay
     from (select handler, bool_and(allows_replay) as allows_replay from webhook_inbox.subscriptions
           where handler = any ($1) group by handler) strictest
     where name = strictest.handler and replayable <> strictest.allows_replay`,
    [subscriptions.map(({ id }) => id)],
  );
}

/** Drops the subscriptions of processes that have ended. Returns whether any process still runs the handler. */
export async function dropEndedSubscriptions(sql: Sql, handler: string): Promise<boolean> {
  const { rowCount } = await sql.query(
    `with dropped as (
       delete from webhook_inbox.subscriptions where handler = $1 and (running_until is null or running_until <= now())
     )
     select from webhook_inbox.subscriptions where handler = $1 and running_until > now()`,
    [handler],
  );
  return Boolean(rowCount);
}

export async function hasRunningWorker(sql: Sql): Promise<boolean> {
  return Boolean(
    (await sql.query('select from webhook_inbox.subscriptions where running_until > now() limit 1')).rowCount,
  );
}
