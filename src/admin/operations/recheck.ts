// Reads held deliveries by today's sources, which may have been fixed since the deliveries arrived.
import { interpreterFor } from '../../sources/interpret.js';
import type { Sql } from '../../store/db/database.js';
import { UnreadableError } from '../../store/encryption/keyring.js';
import type { Delivery } from '../../store/events/deliveries.js';
import { deliveryOfHeld } from '../../store/events/emitted.js';
import { readStoredHeaders } from '../../store/events/held.js';
import { type HeldRecord, readBody } from '../../store/reports/records.js';
import { Problem } from '../problem.js';
import type { Admin } from './context.js';
import { showHeld } from './held.js';

/** Throws a Problem if the delivery has no body, or if this process lacks its source. */
export async function readAgain(sql: Sql, { registry }: Admin, held: HeldRecord): Promise<Delivery> {
  const body = await readBody(sql, held.id);
  if (!body) throw new Problem(409, 'erased', `The held delivery ${held.id} was erased.`);
  const source = registry.get(held.source);
  if (source) {
    const parsed = interpreterFor(held.source, source)(body, await readStoredHeaders(sql, held.id));
    return { source: held.source, body, parsed };
  }
  if (held.source === 'app') return deliveryOfHeld(sql, held.id, body);
  throw new Problem(409, 'unknown_source', `This process has no source "${held.source}" to read the delivery with.`);
}

/** A held delivery, with the issues that it has now. If it cannot be read again, they are those of its last check. */
export async function showHeldNow(admin: Admin, id: string): Promise<HeldRecord> {
  const sql = admin.database.admin;
  const held = await showHeld(sql, id);
  if (held.reason !== 'invalid') return held;
  try {
    const { parsed } = await readAgain(sql, admin, held);
    return { ...held, issues: 'issues' in parsed ? parsed.issues : [] };
  } catch (error) {
    if (error instanceof Problem || error instanceof UnreadableError) return held;
    throw error;
  }
}
