import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { type ClaimedJob, type ClaimRequest, type Subscriber, toClaimedJob } from './queue.js';

/** What applies to each partition of a handler. */
export interface PartitionLimits {
  concurrency?: number | undefined;
  rateLimit?: { max: number; perMs: number } | undefined;
}

/** Takes jobs of the partitions whose turn it is. With a rate limit, their calls must start within `validMs`. */
export async function claimPartitioned(
  sql: Sql,
  { id, pattern }: Subscriber,
  { states, fromDueAt, claim, maxJobs, maxBytes, leaseSeconds }: ClaimRequest,
  { concurrency, rateLimit }: PartitionLimits,
  validMs: number,
): Promise<ClaimedJob[]> {
  const { rows } = await sql.query(
    `select * from ${fn.claim_partitioned}($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
    [
      ...[id, pattern, states[0], fromDueAt, claim, maxJobs, maxBytes, leaseSeconds],
      ...[concurrency, rateLimit?.max, rateLimit?.perMs, validMs],
    ],
  );
  return rows.map((row) => toClaimedJob(sql, row));
}

/**
 * Records which calls of a claim have started by now. A started call counts against the rate limit for `perMs` from now.
 * A call that has not started stops counting at once.
 * `claimed` and `started` have the partition of each job.
 */
export async function recordPartitionStarts(
  sql: Sql,
  handler: string,
  claim: string,
  claimed: string[],
  started: string[],
): Promise<void> {
  const counts: Record<string, number> = {};
  for (const key of started) counts[key] = (counts[key] ?? 0) + 1;
  await sql.query(
    `update webhook_inbox.partition_permits
     set started_by = least(started_by, now()), calls = coalesce(($4::jsonb -> partition_key::text)::int, 0)
     where handler = $1 and partition_key = any ($3) and claim = $2`,
    [handler, claim, claimed, JSON.stringify(counts)],
  );
}

/** Deletes up to `limit` calls that no longer count against a rate limit, and returns how many. */
export async function dropExpiredPermits(sql: Sql, limit: number): Promise<number> {
  const { rowCount } = await sql.query(
    `delete from webhook_inbox.partition_permits where ctid = any (array(
       select ctid from webhook_inbox.partition_permits where expires_at < now() order by expires_at limit $1 for update skip locked))`,
    [limit],
  );
  return rowCount ?? 0;
}

/**
 * If a handler's partition limits or event types have changed, this takes the keys from its waiting jobs. Workers then
 * compute the keys again. Without that, a partition could wait for a rate limit that is gone, or behind a job whose type
 * the handler has dropped. And after `partition` is removed, the waiting jobs of one key would run one at a time.
 */
export async function resetChangedPartitions(
  sql: Sql,
  handlers: { id: string; pattern: string; partition: PartitionLimits | undefined }[],
): Promise<void> {
  const { rows } = await sql.query(
    `select name, pg_advisory_xact_lock(webhook_inbox.serial_lock(name)) from (
       select name from webhook_inbox.handlers h join jsonb_to_recordset($1) as given (id text, pattern text, partition jsonb) on name = id
       where h.partition is not null and (h.partition is distinct from given.partition
         or exists (select from webhook_inbox.subscriptions s where handler = name and s.pattern <> given.pattern))
       order by name) changed`,
    [JSON.stringify(handlers.map(({ id, pattern, partition }) => ({ id, pattern, partition })))],
  );
  if (rows.length === 0) return;
  await sql.query(
    `update webhook_inbox.jobs set state = 'ready', serial_key = null, due_at = webhook_inbox.first_due_at(event_id, not_before),
       requeued_at = clock_timestamp()
     where handler = any ($1) and state in ('front', 'behind')`,
    [rows.map(({ name }) => name)],
  );
}
