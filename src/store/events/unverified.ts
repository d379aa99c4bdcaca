import { hash } from 'node:crypto';
import { exclusively, type Pool, type Sql } from '../db/database.js';
import { decryptText, encryptText, orIfUnreadable } from '../encryption/columns.js';
import type { Keyring } from '../encryption/keyring.js';

/** A delivery whose signature is well formed, but matches no key. */
export interface Unverified {
  arrivedAt: number;
  /** JSON: the other parts of the request that verification needs. */
  request: string;
  body: Buffer;
}

export interface UnverifiedLimits {
  /** The room that each source has on disk. */
  maxBytes: number;
  keepSeconds: number;
}

export interface Evicted {
  /** The cost of the stored rows that were deleted to make room. */
  bytes: number;
  /** The id of the transaction that deleted the rows. */
  transaction: string;
}

const MAX_ROWS = 100_000;

/** The room that a row takes on disk, with its index entries and its share of part-filled pages and deleted rows. */
export const costOf = ({ request, body }: Unverified) => Math.ceil((body.length + request.length) * 1.25) + 400;

/** The delivery as it is stored. With an encryption key, the database cannot compute the hash that finds its repeats. */
export function toUnverifiedRow(keyring: Keyring, delivery: Unverified): Unverified & { keyedHash?: string } {
  if (!keyring.current) return delivery;
  const { arrivedAt, request, body } = delivery;
  return {
    arrivedAt,
    request: encryptText(keyring, 'unverified request', request),
    body: keyring.current.encrypt('unverified body', body),
    keyedHash: keyring.keyedHash(request + hash('sha256', body)),
  };
}

/** Undoes `toUnverifiedRow`. Nothing if this process cannot decrypt the row. */
export function fromUnverifiedRow(
  keyring: Keyring,
  row: Unverified & { encrypted_with: string | null },
): Unverified | undefined {
  const { arrivedAt, request, body, encrypted_with } = row;
  if (encrypted_with === null) return { arrivedAt, request, body };
  return orIfUnreadable(
    () => ({
      arrivedAt,
      request: decryptText(keyring, 'unverified request', request, ''),
      body: keyring.decrypt(encrypted_with, 'unverified body', body, ''),
    }),
    () => undefined,
  );
}

/**
 * Stores deliveries. When the source's room is full, the newest rows of the minute of arrival that holds the most are
 * dropped. So a burst of forgeries pushes out its own rows, and leaves the deliveries of quieter minutes.
 *
 * Without `mayEvict`, only new deliveries are dropped. `skipped` is the number that the caller has dropped itself.
 */
export function storeUnverified(
  pool: Pool,
  source: string,
  keyIds: string[],
  deliveries: Unverified[],
  skipped: number,
  { maxBytes, keepSeconds, mayEvict }: UnverifiedLimits & { mayEvict: boolean },
): Promise<Evicted> {
  const { keyring } = pool;
  const rows = deliveries.map((delivery) => toUnverifiedRow(keyring, delivery));
  let end = 1;
  const described = rows.map((row, n) => {
    const { arrivedAt, request, body, keyedHash } = row;
    end += body.length;
    return { n, start: end - body.length, size: body.length, cost: costOf(row), arrivedAt, request, keyedHash };
  });
  const bodies = rows.length === 1 ? rows[0]?.body : Buffer.concat(rows.map(({ body }) => body));
  // Replicas take turns, so the limit holds for all of them together, and positions rise in the order of commits.
  return exclusively(pool, `unverified ${source}`, async (sql) => {
    const { rows } = await sql.query<Evicted>(
      `with hashed as materialized (
         select d.*, to_timestamp("arrivedAt" / 1000) as arrived_at,
           webhook_inbox.hash_key($1 || ':' || coalesce("keyedHash", request || sha256(substring($3::bytea from start for size))::text)) as hash
         from json_to_recordset($2) as d (n int, start int, size int, cost int, "arrivedAt" float8, request text, "keyedHash" text)
       ), incoming as materialized (
         select distinct on (hash) * from hashed
         where (select true from webhook_inbox.unverified u where u.hash = hashed.hash) is null order by hash, n
       ), everything as not materialized (
         -- The room has maxBytes * MAX_ROWS units. A row weighs at least maxBytes units, so one sum keeps both limits.
         select *, greatest(cost * $5::bigint, $4::bigint) as weight from (
           select position, null::int as n, cost, arrived_at from webhook_inbox.unverified where source = $1
           union all select null, n, cost, arrived_at from incoming) stored_and_new
       ), stacked as (
         -- A row's height is what its minute holds up to that row. So the highest row is the newest of the fullest minute.
         select *, sum(weight) over (
           partition by date_bin('1 minute', arrived_at, 'epoch') order by position, n rows unbounded preceding) as height
         from everything
         -- Skips the sorting while everything fits.
         where (select sum(weight) > $4 * $5 from everything)
       ), surplus as materialized (
         select * from (
           select *, sum(weight) over (order by position is null and not $8, height, position, n rows unbounded preceding) as total
           from stacked) lowest_first
         where total > $4 * $5
       ), evicted as (
         delete from webhook_inbox.unverified where source = $1 and position = any (array(select position from surplus))
       ), added as (
         insert into webhook_inbox.unverified (source, tried_with, hash, arrived_at, expires_at, size, cost, request, body, encrypted_with)
         select $1, $6, hash, arrived_at, arrived_at + make_interval(secs => $7), size, cost, request,
           substring($3::bytea from start for size), $10
         from (select * from incoming where n not in (select n from surplus where n is not null) order by n) oldest_first
       ), counted as (
         insert into webhook_inbox.sources as s (name, unverified_dropped)
         select $1, count(*) + $9 from surplus having count(*) + $9 > 0
         on conflict (name) do update set unverified_dropped = s.unverified_dropped + excluded.unverified_dropped
       )
       select coalesce(sum(cost), 0)::float8 as bytes, pg_current_xact_id()::text as transaction
       from surplus where position is not null`,
      [
        source,
        JSON.stringify(described),
        bodies,
        maxBytes,
        MAX_ROWS,
        keyIds,
        keepSeconds,
        mayEvict,
        skipped,
        keyring.current?.id,
      ],
    );
    return rows[0] as Evicted;
  });
}

/**
 * Lets new rows reuse the space of the rows that the transaction `evictedBy` and earlier transactions deleted.
 * While an older transaction can still see the deleted rows, it does nothing and returns false.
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

/**
 * Looks at the next `limit` rows, oldest first. Returns the rows that one of `keyIds` has not been tried on, up to about
 * `maxBytes`, and the position of the last row that it looked at.
 */
export async function readUntried(
  sql: Sql,
  source: string,
  keyIds: string[],
  after: string,
  { limit, maxBytes }: { limit: number; maxBytes: number },
): Promise<{ deliveries: (Unverified & { position: string })[]; last: string | undefined }> {
  const { rows } = await sql.query(
    `select position::text, (extract(epoch from arrived_at) * 1000)::float8 as "arrivedAt",
       case when untried then request end as request, case when untried then body end as body, encrypted_with
     from (
       select *, sum(case when untried then size else 0 end) over (order by position) - size as bytes_before from (
         select *, not tried_with @> $2 and expires_at > now() as untried from webhook_inbox.unverified
         where source = $1 and position > $3 order by position limit $4) next
     ) summed where bytes_before + case when untried then 0 else size end < $5 order by summed.position`,
    [source, keyIds, after, limit, maxBytes],
  );
  const deliveries = rows.flatMap((row) => {
    const delivery = row.body && fromUnverifiedRow(sql.keyring, row);
    return delivery ? { ...delivery, position: row.position } : [];
  });
  return { deliveries, last: rows.at(-1)?.position };
}

/**
 * This delete waits for rows that `encrypt` has locked, because a skipped row would stay until it expires. It cannot
 * deadlock with another delete: this delete locks rows in order, and the other deletes in this file skip locked rows.
 */
export async function removeUnverified(sql: Sql, source: string, positions: string[]): Promise<void> {
  await sql.query(
    `delete from webhook_inbox.unverified where source = $1 and position = any (array(
       select position from webhook_inbox.unverified where source = $1 and position = any ($2) order by position for update))`,
    [source, positions],
  );
}

/** `keepSeconds` also applies to rows that were stored under a longer setting. */
export async function expireUnverified(sql: Sql, keepSeconds: number): Promise<void> {
  await sql.query(
    `with expired as (
       delete from webhook_inbox.unverified where hash = any (array(
         select hash from webhook_inbox.unverified
         where least(expires_at, arrived_at + make_interval(secs => $1)) <= now() for update skip locked))
       returning source
     )
     insert into webhook_inbox.sources as s (name, unverified_dropped)
     select source, count(*) from expired group by source order by source
     on conflict (name) do update set unverified_dropped = s.unverified_dropped + excluded.unverified_dropped`,
    [keepSeconds],
  );
}

/** Deletes up to `limit` unverified deliveries that arrived in this time, and returns how many it deleted. */
export async function eraseUnverified(
  sql: Sql,
  { source, since, until }: { source?: string | undefined; since?: Date | undefined; until?: Date | undefined },
  limit: number,
): Promise<number> {
  const { rowCount } = await sql.query(
    `delete from webhook_inbox.unverified where hash = any (array(
       select hash from webhook_inbox.unverified
       where (source = $1) is not false and (arrived_at >= $2) is not false and (arrived_at < $3) is not false
       limit $4 for update skip locked))`,
    [source, since, until, limit],
  );
  return rowCount ?? 0;
}
