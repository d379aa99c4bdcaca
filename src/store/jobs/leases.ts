import type { Sql } from '../db/database.js';
import type { Lease } from './queue.js';

/** Returns the leases that could not be renewed because their job was taken over, cancelled or finished. */
export async function renewLeases<Held extends Lease>(sql: Sql, leases: Held[], seconds: number): Promise<Held[]> {
  const { rows } = await sql.query<{ n: number }>(
    `with held as (
       select * from unnest($1::bigint[], $2::uuid[]) with ordinality as h (event_id, claim, n)
     ), free as (
       -- A row that is locked is being finished, and waiting for it would hold up the others.
       select j.event_id, j.handler from held, lateral (
         select * from webhook_inbox.jobs where event_id = held.event_id and claim = held.claim for update skip locked) j
     ), renewed as (
       update webhook_inbox.jobs j set due_at = now() + make_interval(secs => $3)
       from free where j.event_id = free.event_id and j.handler = free.handler
     )
     select n::int from held
     where (select true from webhook_inbox.jobs where event_id = held.event_id and claim = held.claim) is null`,
    [leases.map((lease) => lease.eventId), leases.map((lease) => lease.claim), seconds],
  );
  return rows.map(({ n }) => leases[n - 1] as Held);
}

export interface ExpiredLease extends Lease {
  attempts: number;
  maxAttempts: number;
  crashes: number;
  alone: boolean;
  keyed: boolean;
}

export async function findExpiredLeases(sql: Sql, limit: number): Promise<ExpiredLease[]> {
  const { rows } = await sql.query(
    `select j.handler, j.event_id as "eventId", j.claim, j.attempts, h.max_attempts as "maxAttempts", j.crashes, j.alone,
       j.serial_key is not null as keyed
     from webhook_inbox.handlers h, lateral (
       select * from webhook_inbox.jobs where handler = h.name and state = 'running' and due_at < now()
       order by due_at limit $1) j
     limit $1`,
    [limit],
  );
  return rows;
}

export async function setAlone(sql: Sql, { eventId, claim }: Lease, alone: boolean): Promise<void> {
  await sql.query('update webhook_inbox.jobs set alone = $3 where event_id = $1 and claim = $2', [
    eventId,
    claim,
    alone,
  ]);
}
