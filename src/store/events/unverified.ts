import type pg from 'pg';
import { exclusively, type Sql } from '../db/database.js';

/** A delivery whose signature is well formed, but matches no key. */
export interface Unverified {
  arrivedAt: number;
  /** JSON: what else verification needs of the request. */
  request: string;
  body: Buffer;
}

export interface SealLimits {
  maxBytes: number;
  keepSeconds: number;
}

export interface Sealed {
  /** The cost of the smallest delivery for which there was no room, if any. */
  noRoomFrom: number | null;
  /** The cost of the stored rows that made way. */
  evicted: number;
  transaction: string;
}

const MAX_ROWS = 100_000;

/** The room that a row takes on disk, with its index entries and its share of part-filled pages and deleted rows. */
export const costOf = ({ request, body }: Unverified) => Math.ceil((body.length + request.length) * 1.25) + 400;

/** Whatever adds or deletes a source's rows takes turns, so the limits hold over all replicas. */
const inTurn = <Result>(pool: pg.Pool, source: string, work: (sql: Sql) => Promise<Result>) =>
  exclusively(pool, `unverified ${source}`, work);

async function countDropped(sql: Sql, source: string, count: number): Promise<void> {
  if (count === 0) return;
  await sql.query(
    `insert into webhook_inbox.sources as s (name, unverified_dropped) values ($1, $2)
     on conflict (name) do update set unverified_dropped = s.unverified_dropped + $2`,
    [source, count],
  );
}

/**
 * Keeps what fits: the largest go first, and then the newest. One that would go at once is never written.
 * Without `mayEvict`, stored rows all stay. `skipped` is the number that the caller has dropped itself.
 */
export function seal(
  pool: pg.Pool,
  source: string,
  keyIds: string[],
  deliveries: Unverified[],
  skipped: number,
  { maxBytes, keepSeconds, mayEvict }: SealLimits & { mayEvict: boolean },
): Promise<Sealed> {
  let end = 1;
  const described = deliveries.map((delivery, n) => {
    const { arrivedAt, request, body } = delivery;
    end += body.length;
    return { n, start: end - body.length, size: body.length, cost: costOf(delivery), arrivedAt, request };
  });
  const bodies = deliveries.length === 1 ? deliveries[0]?.body : Buffer.concat(deliveries.map(({ body }) => body));
  return inTurn(pool, source, async (sql) => {
    const { rows } = await sql.query(
      `with hashed as materialized (
         select d.*, webhook_inbox.hash_key($1 || ':' || request || sha256(substring($3::bytea from start for size))::text) as hash
         from json_to_recordset($2) as d (n int, start int, size int, cost int, "arrivedAt" float8, request text)
       ), incoming as materialized (
         select distinct on (hash) * from hashed
         where (select true from webhook_inbox.unverified u where u.hash = hashed.hash) is null order by hash, n
       ), everything as not materialized (
         select position, null::int as n, cost from webhook_inbox.unverified where source = $1
         union all select null, n, cost from incoming
       ), surplus as materialized (
         select * from (
           select *, sum(cost) over kept_first as bytes, count(*) over kept_first as rank from everything
           -- Spares the sort while everything fits.
           where (select sum(cost) > $4 or count(*) > $5 from everything)
           window kept_first as (order by position is null and not $8, cost, position, n rows unbounded preceding)
         ) ranked where bytes > $4 or rank > $5
       ), evicted as (
         delete from webhook_inbox.unverified where source = $1 and position = any (array(select position from surplus))
       ), added as (
         insert into webhook_inbox.unverified (source, tried_with, hash, arrived_at, expires_at, size, cost, request, body)
         select $1, $6, hash, to_timestamp("arrivedAt" / 1000), to_timestamp("arrivedAt" / 1000 + $7), size, cost, request,
           substring($3::bytea from start for size)
         from (select * from incoming where n not in (select n from surplus where n is not null) order by n) oldest_first
       )
       select count(*)::int as dropped, min(cost) as "noRoomFrom",
         coalesce(sum(cost) filter (where position is not null), 0)::float8 as evicted,
         pg_current_xact_id()::text as transaction
       from surplus`,
      [source, JSON.stringify(described), bodies, maxBytes, MAX_ROWS, keyIds, keepSeconds, mayEvict],
    );
    await countDropped(sql, source, rows[0].dropped + skipped);
    return rows[0];
  });
}

/**
 * Lets new rows reuse the space of those that the transaction `evictedBy` and earlier ones deleted. Returns false, and
 * does nothing, while an older transaction can still see them.
 */
export async function reclaimEvicted(sql: Sql, evictedBy: string): Promise<boolean> {
  const { rowCount } = await sql.query(
    `select from pg_stat_activity
     where datname = current_database() and greatest(age(backend_xmin), age(backend_xid)) >= age($1::xid8::xid) limit 1`,
    [evictedBy],
  );
  if (rowCount) return false;
  await sql.query('vacuum (truncate false, index_cleanup on) webhook_inbox.unverified');
  return true;
}

/** Of the next `limit` rows, those that came when one of these keys was missing: oldest first, and about `maxBytes`. */
export async function readUntried(
  sql: Sql,
  source: string,
  keyIds: string[],
  after: string,
  { limit, maxBytes }: { limit: number; maxBytes: number },
): Promise<{ deliveries: (Unverified & { position: string })[]; last: string | undefined }> {
  const { rows } = await sql.query(
    `select position::text, (extract(epoch from arrived_at) * 1000)::float8 as "arrivedAt",
       case when untried then request end as request, case when untried then body end as body
     from (
       select *, sum(case when untried then size else 0 end) over (order by position) - size as bytes_before from (
         select *, not tried_with @> $2 and expires_at > now() as untried from webhook_inbox.unverified
         where source = $1 and position > $3 order by position limit $4) next
     ) summed where bytes_before + case when untried then 0 else size end < $5 order by summed.position`,
    [source, keyIds, after, limit, maxBytes],
  );
  return { deliveries: rows.filter(({ body }) => body), last: rows.at(-1)?.position };
}

export async function removeUnverified(pool: pg.Pool, source: string, positions: string[]): Promise<void> {
  await inTurn(pool, source, (sql) =>
    sql.query('delete from webhook_inbox.unverified where source = $1 and position = any ($2)', [source, positions]),
  );
}

/** `keepSeconds` also applies to rows that were sealed when it was longer. */
export async function expireUnverified(pool: pg.Pool, keepSeconds: number): Promise<void> {
  const { rows } = await pool.query(
    `select distinct source from webhook_inbox.unverified
     where least(expires_at, arrived_at + make_interval(secs => $1)) <= now()`,
    [keepSeconds],
  );
  for (const { source } of rows) {
    await inTurn(pool, source, async (sql) => {
      const { rowCount } = await sql.query(
        `delete from webhook_inbox.unverified
         where source = $2 and least(expires_at, arrived_at + make_interval(secs => $1)) <= now()`,
        [keepSeconds, source],
      );
      await countDropped(sql, source, rowCount ?? 0);
    });
  }
}
