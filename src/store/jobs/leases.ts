import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import type { JobHistory, Lease } from './queue.js';

/** Returns the leases that could not be renewed because their job was taken over, cancelled or finished. */
export async function renewLeases<Held extends Lease>(sql: Sql, leases: Held[], seconds: number): Promise<Held[]> {
  const { rows } = await sql.query<{ lost: number[] }>(`select ${fn.renew_leases}($1, $2, $3, $4) as lost`, [
    leases.map(({ eventId }) => eventId),
    leases.map(({ handler }) => handler),
    leases.map(({ claim }) => claim),
    seconds,
  ]);
  return rows.flatMap(({ lost }) => lost.map((n) => leases[n - 1] as Held));
}

export interface StoredLease extends Lease, Pick<JobHistory, 'attempts' | 'crashes' | 'hasSerialKey' | 'batchLimit'> {
  /** What users call its handler. */
  name: string;
  type: string;
  maxAttempts: number;
  /** Null unless its handler takes batches. */
  batchSize: number | null;
  /** Nothing else was running in its process. */
  alone: boolean;
}

async function readLeases(sql: Sql, call: string, argument: unknown): Promise<StoredLease[]> {
  const { rows } = await sql.query<StoredLease>(
    `select j.handler, j.event_id as "eventId", j.claim, j.type, j.attempts, j.crashes, j.alone, j.batch_limit as "batchLimit",
       j.serial_key is not null as "hasSerialKey", coalesce(h.current_name, h.name) as name, h.max_attempts as "maxAttempts",
       h.batch_size as "batchSize"
     from ${call}($1) j join webhook_inbox.handlers h on h.name = j.handler`,
    [argument],
  );
  return rows.map((row) => ({ ...row, type: fromStored(row.type) }));
}

export const findExpiredLeases = (sql: Sql, limit: number) => readLeases(sql, fn.expired_leases, limit);

export const findLeasesOf = (sql: Sql, claims: string[]) => readLeases(sql, fn.jobs_with_claims, claims);

const EXPIRED_ATTEMPTS = 'webhook_inbox.attempts where leased_until < now()';

/** Whether the lease of any job, or of any cancelled attempt, has run out. */
export async function hasExpiredLeases(sql: Sql): Promise<boolean> {
  const { rows } = await sql.query(
    `select exists (select from ${fn.expired_leases}(1)) or (select true from ${EXPIRED_ATTEMPTS} order by handler limit 1) as found`,
  );
  return Boolean(rows[0].found);
}

/** Ends the cancelled attempts whose leases have run out, and returns those leases. */
export async function endExpiredAttempts(sql: Sql): Promise<Lease[]> {
  const { rows } = await sql.query(
    `update webhook_inbox.attempts set leased_until = null
     where ctid = any (array(select ctid from ${EXPIRED_ATTEMPTS} order by handler for update skip locked))
     returning handler, event_id as "eventId", claim`,
  );
  return rows;
}

/**
 * What has become of a job whose commit failed, or was not answered. If the commit is still under way, this waits for it.
 * `lost` means that the job was cancelled or taken over.
 */
export async function readFate(
  sql: Sql,
  { eventId, handler, claim }: Lease,
  ageMs: number,
): Promise<'leased' | 'done' | 'lost'> {
  const { rows } = await sql.query(`select ${fn.fate_of_claim}($1, $2, $3, $4) as fate`, [
    eventId,
    handler,
    claim,
    ageMs,
  ]);
  return rows[0].fate;
}

export async function setAlone(sql: Sql, { eventId, claim }: Lease, alone: boolean): Promise<void> {
  await sql.query('update webhook_inbox.jobs set alone = $3 where event_id = $1 and claim = $2', [
    eventId,
    claim,
    alone,
  ]);
}
