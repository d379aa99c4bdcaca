import type { SourceRegistry } from '../../sources/registry.js';
import type { Sql } from '../db/database.js';
import { MAIN_REFUSAL } from '../events/activity.js';

/** Whether a source's deliveries are getting in. */
export interface SourceHealth {
  name: string;
  /**
   * Set until the source next accepts a delivery, however long that takes. `reason` is the last refusal's code, and
   * `mainReason` is the most common code.
   */
  refusing: { since: Date; lastAt: Date; reason: string; mainReason: string; count: number } | null;
  /** Deliveries that are kept unread until a signing key verifies them. `dropped` counts all that ever expired or did not fit. */
  unverified: { count: number; bytes: number; oldestAt: Date | null; firstExpiresAt: Date | null; dropped: number };
  /** For a source that states how long it can be quiet. */
  silence: { quietSince: Date; maxSeconds: number; exceeded: boolean } | null;
}

export interface WrongPath {
  /** Shortened, and with anything that may be a token left out. */
  path: string;
  count: number;
  lastAt: Date;
}

export interface IntakeStatus {
  sources: SourceHealth[];
  /** Paths that name no source, and were posted to in the last week. */
  wrongPaths: WrongPath[];
}

/** `limits` has the sources to report on, each with the seconds for which it may be quiet. */
export async function readSourceHealth(sql: Sql, limits: Record<string, number | null>): Promise<SourceHealth[]> {
  const { rows } = await sql.query(
    `select n.name, n.seconds::float8 as "maxSeconds", u.*, coalesce(s.unverified_dropped, 0)::float8 as dropped,
       s.refused_since_accepted::float8 as refused, s.last_refusal as reason,
       case when s.refused_since_accepted > 0 then ${MAIN_REFUSAL} end as "mainReason",
       coalesce(s.refusing_since, s.last_accepted_at, s.first_seen_at) as since,
       coalesce(s.last_refused_at, s.first_seen_at) as "lastAt",
       coalesce(s.last_accepted_at, s.first_seen_at, now()) as "quietSince",
       coalesce(s.last_accepted_at, s.first_seen_at) + make_interval(secs => n.seconds::float8) <= now() is true as exceeded
     from json_each_text($1) as n (name, seconds)
     left join webhook_inbox.sources s using (name),
     lateral (
       select count(*)::int, coalesce(sum(size), 0)::float8 as bytes, min(arrived_at) as "oldestAt", min(expires_at) as "firstExpiresAt"
       from webhook_inbox.unverified where source = n.name) u
     order by n.name`,
    [JSON.stringify(limits)],
  );
  return rows.map(
    ({ name, since, lastAt, reason, mainReason, refused, quietSince, maxSeconds, exceeded, ...unverified }) => ({
      name,
      refusing: refused > 0 ? { since, lastAt, reason, mainReason, count: refused } : null,
      unverified,
      silence: maxSeconds ? { quietSince, maxSeconds, exceeded } : null,
    }),
  );
}

export async function readIntakeStatus(sql: Sql, registry: SourceRegistry): Promise<IntakeStatus> {
  const limits = Object.fromEntries(
    [...registry].map(([name, { quietMs }]) => [name, quietMs ? quietMs / 1000 : null]),
  );
  const { rows: wrongPaths } = await sql.query(
    `select path, count::float8, last_at as "lastAt" from webhook_inbox.wrong_paths
     where last_at > now() - interval '7 days' order by signed desc, last_at desc, count desc limit 10`,
  );
  return { sources: await readSourceHealth(sql, limits), wrongPaths };
}

/** Counts the unverified deliveries of this source that arrived in this time. */
export async function countUnverified(
  sql: Sql,
  { source, since, until }: { source?: string | undefined; since?: Date | undefined; until?: Date | undefined },
): Promise<{ count: number; lastExpiresAt: Date | null }> {
  const { rows } = await sql.query(
    `select count(*)::int, max(expires_at) as "lastExpiresAt" from webhook_inbox.unverified
     where (source = $1) is not false and (arrived_at >= $2) is not false and (arrived_at < $3) is not false`,
    [source, since, until],
  );
  return rows[0];
}
