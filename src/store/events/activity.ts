import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';

export interface SourceActivity {
  source: string;
  /** Deliveries by outcome. */
  counts: Record<string, number>;
  /** Refusals after the last delivery that was accepted or a duplicate. */
  refusedSince: number;
  lastRefusal?: string;
}

const REFUSALS_BEFORE_ALERT = 3;

/** Adds to the counts, and announces the sources that have been refusing everything. */
export async function recordActivity(sql: Sql, activity: SourceActivity[]): Promise<void> {
  await sql.query(
    `with news as (
       select * from jsonb_to_recordset($1) as a (source text, counts jsonb, "refusedSince" bigint, "lastRefusal" text)
     ), counted as (
       insert into webhook_inbox.delivery_counts as c (minute, source, outcome, count)
       select date_trunc('minute', now()), source, key, value::bigint from news, jsonb_each_text(counts) order by source, key
       on conflict (minute, source, outcome) do update set count = c.count + excluded.count
     )
     insert into webhook_inbox.sources as s (name, last_accepted_at, refused_since_accepted, last_refusal)
     select source, case when counts ?| '{accepted,duplicate}' then now() end, "refusedSince", "lastRefusal" from news order by source
     on conflict (name) do update set
       last_accepted_at = coalesce(excluded.last_accepted_at, s.last_accepted_at),
       last_refusal = coalesce(excluded.last_refusal, s.last_refusal),
       refused_since_accepted = excluded.refused_since_accepted
         + case when excluded.last_accepted_at is null then s.refused_since_accepted else 0 end`,
    [JSON.stringify(activity)],
  );
  const refusing = activity.filter(({ refusedSince }) => refusedSince > 0).map(({ source }) => source);
  if (refusing.length === 0) return;
  await sql.query(
    `update webhook_inbox.sources set alerted_at = now()
     where name = any ($1) and refused_since_accepted >= $2 and alerted_at < now() - interval '1 hour'
     returning ${fn.announce}('source.rejecting', gen_random_uuid()::text, json_build_object(
       'source', name, 'reason', last_refusal, 'count', refused_since_accepted,
       'lastAcceptedAt', to_char(last_accepted_at at time zone 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"'))::text)`,
    [refusing, REFUSALS_BEFORE_ALERT],
  );
}

/** The dashboard's longest chart covers a week. */
export async function dropOldCounts(sql: Sql): Promise<void> {
  await sql.query(`delete from webhook_inbox.delivery_counts where minute < now() - interval '8 days'`);
}
