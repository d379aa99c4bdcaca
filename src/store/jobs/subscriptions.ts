import type { Sql } from '../db/database.js';

export interface Subscription {
  name: string;
  types: readonly string[];
  pattern: string;
  maxAttempts: number;
  replayable: boolean;
}

const toJson = (subscriptions: Subscription[]) =>
  JSON.stringify(
    subscriptions.map(({ name, types, pattern, maxAttempts, replayable }) => ({
      name,
      types,
      pattern,
      maxAttempts,
      replayable,
    })),
  );

export async function registerHandlers(sql: Sql, subscriptions: Subscription[]): Promise<void> {
  await sql.query(
    `insert into webhook_inbox.handlers (name, max_attempts, replayable)
     select * from jsonb_to_recordset($1) as s (name text, "maxAttempts" int, replayable boolean) order by name
     on conflict (name) do update set max_attempts = excluded.max_attempts, replayable = excluded.replayable`,
    [toJson(subscriptions)],
  );
}

/**
 * Renews this process's rows. `runningSeconds` is null if it only knows of the handlers.
 * Drops what earlier processes of the same handlers left, now that they have ended and this one has taken their place.
 */
export async function subscribe(
  sql: Sql,
  process: string,
  subscriptions: Subscription[],
  { keptSeconds, runningSeconds }: { keptSeconds: number; runningSeconds: number | null },
): Promise<void> {
  await sql.query(
    `with own as (
       insert into webhook_inbox.subscriptions (handler, process, types, pattern, kept_until, running_until)
       select name, $1, types, pattern, now() + make_interval(secs => $3), now() + make_interval(secs => $4)
       from jsonb_to_recordset($2) as s (name text, types text[], pattern text)
       on conflict (handler, process) do update set kept_until = excluded.kept_until, running_until = excluded.running_until
       returning *
     )
     delete from webhook_inbox.subscriptions where (handler, process) in (
       select earlier.handler, earlier.process from webhook_inbox.subscriptions earlier join own using (handler)
       where earlier.started_at < own.started_at and earlier.kept_until < now()
         and (earlier.running_until is null or own.running_until is not null)
       for update of earlier skip locked)`,
    [process, toJson(subscriptions), keptSeconds, runningSeconds],
  );
}

export async function readHandlers(sql: Sql): Promise<{ name: string; replayable: boolean }[]> {
  const { rows } = await sql.query('select name, replayable from webhook_inbox.handlers order by name');
  return rows;
}

/** Resuming also wakes the jobs that paused the handler, which were put off until the same moment. */
export async function setPaused(sql: Sql, handler: string, paused: boolean): Promise<void> {
  await sql.query(
    `with woken as (
       update webhook_inbox.jobs set due_at = now()
       where not $2 and handler = $1 and state in ('ready', 'front') and deferred_since is not null and due_at > now()
         and due_at <= (select paused_until from webhook_inbox.handlers where name = $1 and isfinite(paused_until))
     )
     update webhook_inbox.handlers set paused_until = case when $2 then 'infinity' else '-infinity' end::timestamptz where name = $1`,
    [handler, paused],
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
