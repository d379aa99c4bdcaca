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

export interface ExpiredLease extends Lease, Pick<JobHistory, 'attempts' | 'crashes' | 'hasSerialKey' | 'batchLimit'> {
  /** What users call its handler. */
  name: string;
  type: string;
  maxAttempts: number;
  /** Null unless its handler takes batches. */
  batchSize: number | null;
  /** Nothing else was running in its process. */
  alone: boolean;
}

export async function findExpiredLeases(sql: Sql, limit: number): Promise<ExpiredLease[]> {
  const { rows } = await sql.query<ExpiredLease>(
    `select j.handler, j.event_id as "eventId", j.claim, j.type, j.attempts, j.crashes, j.alone, j.batch_limit as "batchLimit",
       j.serial_key is not null as "hasSerialKey", coalesce(h.current_name, h.name) as name, h.max_attempts as "maxAttempts",
       h.batch_size as "batchSize"
     from ${fn.expired_leases}($1) j join webhook_inbox.handlers h on h.name = j.handler`,
    [limit],
  );
  return rows.map((row) => ({ ...row, type: fromStored(row.type) }));
}

export async function setAlone(sql: Sql, { eventId, claim }: Lease, alone: boolean): Promise<void> {
  await sql.query('update webhook_inbox.jobs set alone = $3 where event_id = $1 and claim = $2', [
    eventId,
    claim,
    alone,
  ]);
}
