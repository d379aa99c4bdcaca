import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';

export interface PermitRequest {
  id: string;
  max: number;
  perMs: number;
  wanted: number;
  /** The calls must start within this time. */
  validMs: number;
}

/** `waitMs` is set when fewer calls were granted than wanted. */
export async function takePermit(
  sql: Sql,
  handler: string,
  { id, max, perMs, wanted, validMs }: PermitRequest,
): Promise<{ granted: number; waitMs: number | null }> {
  const { rows } = await sql.query(
    `select granted, wait_ms as "waitMs" from ${fn.take_permit}($1, $2, $3, $4, $5, $6)`,
    [handler, max, perMs, id, wanted, validMs],
  );
  return rows[0];
}

export async function recordCalls(
  sql: Sql,
  handler: string,
  { id, started, unused, agoMs }: { id: string; started: number; unused: number; agoMs: number },
): Promise<void> {
  await sql.query(`select ${fn.record_calls}($1, $2, $3, $4, $5)`, [handler, id, started, unused, agoMs]);
}
