import { FUNCTION_SET, fn } from '../../generated/sql.js';
import type { Valid } from '../../sources/interpret.js';
import type { Sql } from '../db/database.js';
import { timeOf } from '../db/ids.js';
import { fromStored } from '../db/text.js';
import { readableBody } from '../encryption/columns.js';
import { toPartRows } from './groups.js';
import { encryptRefs, REFS_VERSION, toRefRows } from './refs.js';

const ROWS_PER_STEP = 500;
// A megabyte of a run's rows can hold 20,000 refs.
const BYTES_PER_STEP = 2 ** 20;
const MAX_COUNTED = 1_000;

export interface StoredDelivery {
  id: string;
  source: string;
  /** Null for a held delivery. */
  type: string | null;
  /** Absent if it was removed, or cannot be decrypted. */
  body: Buffer | undefined;
  /** Whether the body needs an encryption key that this process lacks. */
  lacksKey: boolean;
  /** Whether intake has already done all that this pass does. */
  indexed: boolean;
}

/** What `find` cannot see yet. */
export interface Backlog {
  /** Deliveries older than this. */
  before: Date | null;
  /** Newer ones, counted up to 1,000. */
  recent: number;
}

export async function readBacklog(sql: Sql): Promise<Backlog | null> {
  const { rows } = await sql.query(
    `select (select case when refs_version < $2 then webhook_inbox.id_at(now()) else before_id end from webhook_inbox.backfill) as "beforeId",
       (select count(*)::int from (select from webhook_inbox.unindexed order by id desc limit $1) queued) as recent`,
    [MAX_COUNTED, REFS_VERSION],
  );
  const { beforeId, recent } = rows[0];
  return beforeId || recent ? { before: beforeId && timeOf(beforeId), recent } : null;
}

/** As many of these, in order, as one step takes. */
async function readDeliveries(sql: Sql, ids: string[]): Promise<StoredDelivery[]> {
  const { rows } = await sql.query(
    `select id, source, type, body, encrypted_with, indexed from (
       select *, sum(size) over (order by n) - size as bytes_before
       from unnest($1::bigint[]) with ordinality as wanted (id, n) left join lateral (
         select source, type, body, encrypted_with, indexed, case when body is null then 0 else size end as size
         from webhook_inbox.events where id = wanted.id
         union all
         select source, null, body, encrypted_with, indexed, case when body is null then 0 else size end
         from webhook_inbox.held where id = wanted.id limit 1
       ) stored on true
     ) sized where coalesce(bytes_before, 0) < $2 order by n`,
    [ids, BYTES_PER_STEP],
  );
  return rows.map((row) => ({
    id: row.id,
    source: row.source,
    type: row.type && fromStored(row.type),
    body: readableBody(sql.keyring, row),
    lacksKey: row.body !== null && row.encrypted_with !== null && !sql.keyring.keys.has(row.encrypted_with),
    indexed: row.indexed,
  }));
}

// `takeQueued` and `takeHistory` must run in the transaction that indexes the deliveries that they return. Their locks
// keep other replicas away from those deliveries. They also make an erasure wait, so that no ref outlives its body.

/** Takes the newest deliveries of these sources off the queue. With `wait`, it first waits for another replica's step. */
export async function takeQueued(sql: Sql, wait: boolean, sources: string[]): Promise<StoredDelivery[]> {
  const isReadable = 'source = any ($2) and (body is null or encrypted_with is null or encrypted_with = any ($3))';
  const { rows } = await sql.query(
    `select id from webhook_inbox.unindexed u
     where coalesce((select ${isReadable} from webhook_inbox.events where id = u.id),
       (select ${isReadable} from webhook_inbox.held where id = u.id), true)
     order by id desc limit $1 for update ${wait ? '' : 'skip locked'}`,
    [ROWS_PER_STEP, sources, [...sql.keyring.keys.keys()]],
  );
  if (rows.length === 0) return [];
  const taken = await readDeliveries(
    sql,
    rows.map(({ id }) => id),
  );
  await sql.query('delete from webhook_inbox.unindexed where id = any ($1)', [taken.map(({ id }) => id)]);
  return taken;
}

/**
 * Starts the pass again if the stored refs were written by older rules. That waits until no other build is running,
 * because an older build would take steps of the pass, and goes on storing deliveries by the older rules.
 */
async function restartIfOutdated(sql: Sql): Promise<void> {
  const { rowCount } = await sql.query(
    `select from webhook_inbox.backfill where refs_version < $1
       and not exists (select from webhook_inbox.function_sets where hash <> $2 and used_at > now() - interval '30 seconds')`,
    [REFS_VERSION, FUNCTION_SET],
  );
  if (rowCount === 0) return;
  // An erasure that is under way has found no pass to wait for. This lock waits for that erasure instead.
  await sql.query('lock table webhook_inbox.backfill in exclusive mode');
  await sql.query(
    'update webhook_inbox.backfill set refs_version = $1, before_id = webhook_inbox.new_id() where refs_version < $1',
    [REFS_VERSION],
  );
}

/** Takes the next deliveries from before the upgrade, newest first, since those are the ones that people look for. */
export async function takeHistory(sql: Sql): Promise<StoredDelivery[]> {
  await restartIfOutdated(sql);
  const position = await sql.query(
    'select before_id from webhook_inbox.backfill where before_id is not null for update skip locked',
  );
  if (position.rowCount === 0) return [];
  const { rows } = await sql.query(
    `(select id from webhook_inbox.events where id < $1 order by id desc limit $2)
     union all (select id from webhook_inbox.held where id < $1 order by id desc limit $2)
     order by id desc limit $2`,
    [position.rows[0].before_id, ROWS_PER_STEP],
  );
  const ids = rows.map(({ id }) => id);
  const taken = await readDeliveries(sql, ids);
  const isLast = ids.length < ROWS_PER_STEP && taken.length === ids.length;
  await sql.query('update webhook_inbox.backfill set before_id = $1', [isLast ? null : taken.at(-1)?.id]);
  return taken;
}

export async function queueForIndexing(sql: Sql, ids: string[]): Promise<void> {
  await sql.query('insert into webhook_inbox.unindexed select unnest($1::bigint[]) on conflict do nothing', [ids]);
}

/** Writes these deliveries' refs afresh, and gives their events their ranks in their groups. */
export async function writeIndex(sql: Sql, described: (StoredDelivery & Pick<Valid, 'refs' | 'parts'>)[]) {
  const rowsOf = (held: boolean) => {
    const some = described.filter(({ type }) => (type === null) === held);
    const rows = some.map((each) => ({
      source: each.source,
      refs: encryptRefs(sql.keyring, toRefRows(each)),
      parts: toPartRows(each.parts),
    }));
    return [JSON.stringify(rows), some.map(({ id }) => id)];
  };
  await sql.query(
    `delete from webhook_inbox.refs where ctid = any (array(
       select r.ctid from unnest($1::bigint[]) wanted, lateral (select ctid from webhook_inbox.refs where id = wanted offset 0) r))`,
    [described.map(({ id }) => id)],
  );
  await sql.query(`select ${fn.add_refs}($1, $2), ${fn.index_held}($3, $4)`, [...rowsOf(false), ...rowsOf(true)]);

  const parts = described.flatMap(({ id, source, type, parts }) =>
    type === null ? [] : (toPartRows(parts) ?? []).map((part) => ({ ...part, source, eventId: id })),
  );
  if (parts.length === 0) return;
  await sql.query(`select ${fn.rank_stored_parts}($1, (select upgrade_id from webhook_inbox.backfill))`, [
    JSON.stringify(parts),
  ]);
}
