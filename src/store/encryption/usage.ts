// Which stored rows are under which encryption key. No index knows that, so these queries read whole tables.
import type { Sql } from '../db/database.js';
import { IS_JOIN_EVENT } from '../events/app-keys.js';
import { keyOfText } from './columns.js';

/** SQL: this row of `events` was not made by the inbox itself. The inbox's own events quote no payload, and stay plain. */
export const CAN_BE_ENCRYPTED = `source <> 'inbox' and not ${IS_JOIN_EVENT}`;

/** SQL: one row for each stored value that is encrypted, or could be. Its `key_id` is null if the value is plain. */
const VALUES = `
  select encrypted_with as key_id from webhook_inbox.events
  where case when erased_by is null then ${CAN_BE_ENCRYPTED} else encrypted_with is null and body_hash <> '' and source <> 'inbox' end
  union all select encrypted_with from webhook_inbox.held where body is not null or encrypted_with is null
  union all select ${keyOfText('issues::text')} from webhook_inbox.held
    where issues is not null and ${keyOfText('issues::text')} is distinct from encrypted_with
  union all select encrypted_with from webhook_inbox.unverified
  union all select ${keyOfText('message')} from webhook_inbox.attempts where message is not null
  union all select ${keyOfText('sent')} from webhook_inbox.refs where sent is distinct from ''`;

/** How many rows are under each key. Null stands for the rows that are plain, or have plain hashes. */
export async function countRowsByKey(sql: Sql): Promise<Map<string | null, number>> {
  const { rows } = await sql.query(`select key_id, count(*)::float8 from (${VALUES}) stored group by 1 order by 1`);
  return new Map(rows.map(({ key_id, count }) => [key_id, count]));
}

export async function hasRowsUnder(sql: Sql, keyId: string): Promise<boolean> {
  return (await sql.query(`select from (${VALUES}) stored where key_id = $1 limit 1`, [keyId])).rows.length > 0;
}

/** Whether any row has keyed hashes, which only the hashing key can match. */
export async function hasKeyedHashes(sql: Sql): Promise<boolean> {
  const { rows } = await sql.query(
    `select from webhook_inbox.events where encrypted_with is not null
     union all select from webhook_inbox.held where encrypted_with is not null limit 1`,
  );
  return rows.length > 0;
}
