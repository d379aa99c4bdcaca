import { fn } from '../../generated/sql.js';
import type { Issue, Valid } from '../../sources/interpret.js';
import type { Headers } from '../../sources/signature.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { decryptJson, encryptText } from '../encryption/columns.js';
import { hashesOf } from '../encryption/hashes.js';
import { isCaughtUp } from './catch-up.js';
import type { Delivery } from './deliveries.js';

/** As intake gave them to the source, with a signed query among them. */
export async function readStoredHeaders(sql: Sql, id: string): Promise<Headers> {
  const { rows } = await sql.query('select headers from webhook_inbox.held where id = $1', [id]);
  return decryptJson(sql.keyring, 'headers', rows[0]?.headers ?? {}, id);
}

/** Issues can quote a payload, so a delivery that was erased since it was read gets none. */
export async function updateIssues(sql: Sql, id: string, issues: Issue[]): Promise<void> {
  await sql.query(
    'update webhook_inbox.held set issues = $2::text::json where id = $1 and body is not null and issues::text is distinct from $2',
    [id, encryptText(sql.keyring, 'issues', JSON.stringify(issues))],
  );
}

/** Runs `work` in the caller's transaction, and then undoes its writes and frees its locks. */
export async function undoing<Result>(sql: Sql, work: () => Promise<Result>): Promise<Result> {
  await sql.query('savepoint trial');
  try {
    return await work();
  } finally {
    await sql.query('rollback to savepoint trial; release savepoint trial');
  }
}

/**
 * Compares a held delivery with the event that now has its key. If intake would call it a duplicate it is
 * released, and its own copy goes. Otherwise it is a conflict. Returns whether it was released.
 */
export async function resolveHeld(sql: Sql, id: string, eventId: string, { body, parsed }: Delivery): Promise<boolean> {
  const { contentHash, catchUpId, payload } = parsed as Valid;
  const { bodyHash, keyedBodyHash, keyedContentHash } = hashesOf(sql.keyring, body, undefined, contentHash);
  const { rowCount } = await sql.query(
    `update webhook_inbox.held h set released_as = e.id, body = null, issues = null, headers = null
     from webhook_inbox.events e where h.id = $1 and e.id = $2
       and (coalesce(e.content_hash = ${fn.hash_as}(e.encrypted_with, $3, $6), e.body_hash = ${fn.hash_as}(e.encrypted_with, $7, $8))
         or (select caught_up or $5 from webhook_inbox.catch_up_ids where hash = webhook_inbox.hash_key(h.source || ':' || $4)))`,
    [
      id,
      eventId,
      contentHash,
      catchUpId && toStored(catchUpId),
      isCaughtUp(payload),
      keyedContentHash,
      bodyHash,
      keyedBodyHash,
    ],
  );
  if (rowCount) return true;
  await sql.query(
    `update webhook_inbox.held set reason = 'conflict', original_id = $2, issues = null, conflict_at = clock_timestamp() where id = $1`,
    [id, eventId],
  );
  return false;
}

export async function dismissHeld(sql: Sql, ids: string[]): Promise<string[]> {
  const { rows } = await sql.query(
    `update webhook_inbox.held set dismissed_at = clock_timestamp()
     where id = any ($1) and body is not null and dismissed_at is null returning id`,
    [ids],
  );
  return rows.map((row) => row.id);
}
