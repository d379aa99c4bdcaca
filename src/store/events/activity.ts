import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';

export interface SourceActivity {
  source: string;
  /** Deliveries by outcome. */
  counts: Record<string, number>;
  /** Refusals after the last delivery that was accepted or a duplicate. */
  refusedSince: number;
  lastRefusal?: string;
  /** Signed requests that no retry can get in, such as a body that is too large. `reason` is the last refusal's code. */
  lost?: { count: number; reason: string };
}

export interface WrongPathCount {
  path: string;
  count: number;
  signed: boolean;
}

export const MAX_WRONG_PATHS = 20;
const REFUSALS_BEFORE_ALERT = 3;
const ISO_FORMAT = 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"';

/** The codes of the refusals that a retry meets again, even while other deliveries get in. */
export const LOSING_REFUSALS = ['body_too_large', 'unsupported_encoding', 'body_consumed', 'internal_error'];

/** Matches the codes of the refusals that point to a wrong set-up. A browser's GET, a broken upload and an outage do not. */
export const SET_UP_REFUSAL = new RegExp(`^(signature_.*|token_mismatch|unknown_source|${LOSING_REFUSALS.join('|')})$`);

/**
 * SQL: the most common code among the latest refusals of the row `s` of `sources`. Anyone can post to a source, so the
 * last refusal alone may be a stray request. Reading only a day of counts keeps this quick after a long outage.
 */
export const MAIN_REFUSAL = `coalesce((
  select outcome from webhook_inbox.delivery_counts
  where source = s.name and outcome ~ '${SET_UP_REFUSAL.source}'
    and minute between greatest(date_trunc('minute', s.refusing_since), s.last_refused_at - interval '1 day') and s.last_refused_at
  group by outcome order by sum(count) desc, outcome = 'signature_missing', outcome <> s.last_refusal limit 1), s.last_refusal)`;

export async function recordActivity(sql: Sql, activity: SourceActivity[]): Promise<void> {
  await sql.query(
    `with news as (
       select * from jsonb_to_recordset($1) as a (source text, counts jsonb, "refusedSince" bigint, "lastRefusal" text)
     ), counted as (
       insert into webhook_inbox.delivery_counts as c (minute, source, outcome, count)
       select date_trunc('minute', now()), source, key, value::bigint from news, jsonb_each_text(counts) order by source, key
       on conflict (minute, source, outcome) do update set count = c.count + excluded.count
     )
     insert into webhook_inbox.sources as s (name, last_accepted_at, refused_since_accepted, last_refusal, refusing_since, last_refused_at)
     select source, case when counts ?| '{accepted,duplicate}' then now() end, "refusedSince", "lastRefusal",
       case when "refusedSince" > 0 then now() end, case when "lastRefusal" is not null then now() end
     from news order by source
     on conflict (name) do update set
       last_accepted_at = coalesce(excluded.last_accepted_at, s.last_accepted_at),
       last_refusal = coalesce(excluded.last_refusal, s.last_refusal),
       last_refused_at = coalesce(excluded.last_refused_at, s.last_refused_at),
       refusing_since = case when excluded.last_accepted_at is null and s.refused_since_accepted > 0
         then coalesce(s.refusing_since, s.last_accepted_at, excluded.refusing_since) else excluded.refusing_since end,
       refused_since_accepted = excluded.refused_since_accepted
         + case when excluded.last_accepted_at is null then s.refused_since_accepted else 0 end`,
    [JSON.stringify(activity)],
  );
}

/** Makes the system event for each source that refuses everything or has lost a delivery, at most once an hour. */
export async function emitSourceRejecting(sql: Sql, activity: SourceActivity[]): Promise<void> {
  await sql.query(
    `update webhook_inbox.sources s set alerted_at = now()
     from jsonb_to_recordset($1) as a (source text, count bigint, reason text)
     where name = a.source and (refused_since_accepted >= $2 or a.count > 0) and alerted_at < now() - interval '1 hour'
     returning ${fn.make_system_event}('source.rejecting', gen_random_uuid()::text, (
       select json_build_object(
         'source', name, 'reason', coalesce(a.reason, ${MAIN_REFUSAL}), 'count', greatest(refused_since_accepted, a.count),
         'lastAcceptedAt', to_char(last_accepted_at at time zone 'UTC', $3),
         'unverified', count(*), 'firstExpiresAt', to_char(min(expires_at) at time zone 'UTC', $3))::text
       from webhook_inbox.unverified u where u.source = s.name))`,
    [JSON.stringify(activity.map(({ source, lost }) => ({ source, ...lost }))), REFUSALS_BEFORE_ALERT, ISO_FORMAT],
  );
}

/** Whether any process has ever registered a handler in this database. */
export async function hasAnyHandler(sql: Sql): Promise<boolean> {
  return (await sql.query('select from webhook_inbox.handlers limit 1')).rows.length > 0;
}

export async function hasAnyEvent(sql: Sql): Promise<boolean> {
  return (await sql.query('select from webhook_inbox.events limit 1')).rows.length > 0;
}

/**
 * Says for each source whether it has unverified deliveries after the position `triedUpTo`, and whether it has newly
 * been quiet for `quietSeconds`. A source that has never had a delivery is quiet from the first time that it is checked.
 */
export async function checkSources(
  sql: Sql,
  sources: { source: string; triedUpTo: string | undefined; quietSeconds: number | undefined }[],
): Promise<{ source: string; hasUntried: boolean; isSilent: boolean; quietSeconds: number }[]> {
  const { rows } = await sql.query(
    `with watched as (
       select w.*, s.name is null as is_new, s.silence_alerted_at, coalesce(s.last_accepted_at, s.first_seen_at) as quiet_since
       from json_to_recordset($1) as w (source text, "triedUpTo" bigint, "quietSeconds" float8)
       left join webhook_inbox.sources s on s.name = w.source
     ), first_seen as (
       insert into webhook_inbox.sources (name)
       select source from watched where is_new and "quietSeconds" is not null order by source on conflict do nothing
     )
     select source, "quietSeconds",
       (select max(position) from webhook_inbox.unverified u where u.source = w.source) > "triedUpTo" is true as "hasUntried",
       (quiet_since between silence_alerted_at and now() - make_interval(secs => "quietSeconds")) is true as "isSilent"
     from watched w`,
    [JSON.stringify(sources)],
  );
  return rows;
}

/** Makes the system event for a source that has been quiet too long. One silence makes one event across all replicas. */
export async function emitSourceSilent(sql: Sql, source: string, maxSeconds: number): Promise<void> {
  await sql.query(
    `update webhook_inbox.sources set silence_alerted_at = now()
     where name = $1 and coalesce(last_accepted_at, first_seen_at) between silence_alerted_at and now() - make_interval(secs => $2)
     returning ${fn.make_system_event}('source.silent', gen_random_uuid()::text, json_build_object(
       'source', name, 'lastAcceptedAt', to_char(last_accepted_at at time zone 'UTC', $3),
       'quietSeconds', floor(extract(epoch from now() - coalesce(last_accepted_at, first_seen_at))))::text)`,
    [source, maxSeconds, ISO_FORMAT],
  );
}

export async function recordWrongPaths(sql: Sql, paths: WrongPathCount[]): Promise<void> {
  await sql.query(
    `insert into webhook_inbox.wrong_paths as w (path, count, signed)
     select * from jsonb_to_recordset($1) as p (path text, count bigint, signed boolean) order by path
     on conflict (path) do update set count = w.count + excluded.count, signed = w.signed or excluded.signed, last_at = now()`,
    [JSON.stringify(paths)],
  );
  await sql.query(
    `delete from webhook_inbox.wrong_paths where path in (
       select path from webhook_inbox.wrong_paths where path not in (
         select path from webhook_inbox.wrong_paths order by signed desc, last_at desc, count desc limit $1)
       for update skip locked)`,
    [MAX_WRONG_PATHS],
  );
}

/** The dashboard's longest chart covers a week. */
export async function dropOldCounts(sql: Sql): Promise<void> {
  await sql.query(`delete from webhook_inbox.delivery_counts where minute < now() - interval '8 days'`);
  await sql.query(`delete from webhook_inbox.wrong_paths where last_at < now() - interval '8 days'`);
}
