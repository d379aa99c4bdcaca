// What the database knows of encryption keys: which keys its rows need, and the hashing key that all processes share.
import { randomBytes } from 'node:crypto';
import { UserError } from '../../runtime/user-error.js';
import { exclusively, type Pool, type Sql } from '../db/database.js';
import type { Keyring } from './keyring.js';
import { hasKeyedHashes, hasRowsUnder } from './usage.js';

/** Builds from before this migration cannot read encrypted rows. */
const ENCRYPTION_MIGRATION = 17;

export interface StoredKey {
  id: string;
  /** The hashing key, encrypted with this key, as hex. */
  hashingKey: string;
  /** A running process has the key. */
  isHeld: boolean;
  /** Rows may be encrypted with the key. */
  wasUsed: boolean;
  /** A running process encrypts with the key. */
  isInUse: boolean;
}

/** The answer is JSON text, because `sql` may be a client of the user's, with type parsers of its own. */
export async function readStoredKeys(sql: Sql): Promise<StoredKey[]> {
  const { rows } = await sql.query(
    `select coalesce(json_agg(k order by id), '[]')::text as keys from (
       select id, min(encode(hashing_key, 'hex')) as "hashingKey", bool_or(is_running) as "isHeld",
         bool_or(is_used) as "wasUsed", bool_or(is_used and is_running) as "isInUse"
       from webhook_inbox.encryption_keys, lateral (select running_until > clock_timestamp() as is_running) state group by id) k`,
    [],
  );
  return JSON.parse(rows[0].keys);
}

/** Gives the keyring the hashing key, if one of its keys can decrypt that. */
function takeHashingKey(keyring: Keyring, stored: StoredKey[]): void {
  const own = stored.find(({ id }) => keyring.keys.has(id));
  if (!own) return;
  const subject = `The row ${own.id} of the table encryption_keys`;
  keyring.hashingKey = keyring.decrypt(own.id, 'hashing key', Buffer.from(own.hashingKey, 'hex'), subject);
}

/** For a process that does not start the inbox. It changes nothing in the database. */
export async function readHashingKey(sql: Sql): Promise<void> {
  const { keyring } = sql;
  if (keyring.keys.size > 0 && !keyring.hashingKey) takeHashingKey(keyring, await readStoredKeys(sql));
}

/** Records that this process has its keys for the next `seconds`. */
export async function holdKeys(sql: Sql, seconds: number): Promise<void> {
  const { keys, current, hashingKey, process } = sql.keyring;
  if (!hashingKey) return;
  await sql.query(
    `insert into webhook_inbox.encryption_keys (id, process, hashing_key, is_used, running_until)
     select id, $5, decode(hashing_key, 'hex'), id is not distinct from $3, now() + make_interval(secs => $4)
     from unnest($1::text[], $2::text[]) as given (id, hashing_key)
     on conflict (id, process) do update set is_used = excluded.is_used, running_until = excluded.running_until`,
    [
      [...keys.keys()],
      [...keys.values()].map((key) => key.encrypt('hashing key', hashingKey).toString('hex')),
      current?.id,
      seconds,
      process,
    ],
  );
}

/**
 * In a transaction: if no row is under this key and no running process encrypts with it, records that and returns true.
 * A process without the key can then start with no search of the tables.
 */
export async function retireIfUnused(sql: Sql, keyId: string): Promise<boolean> {
  await sql.query(`select pg_advisory_xact_lock(hashtextextended('webhook_inbox.key ' || $1, 0))`, [keyId]);
  const key = (await readStoredKeys(sql)).find(({ id }) => id === keyId);
  if (key?.isInUse || (key?.wasUsed && (await hasRowsUnder(sql, keyId)))) return false;
  await sql.query('update webhook_inbox.encryption_keys set is_used = false where id = $1', [keyId]);
  return true;
}

type IsUnused = (sql: Sql, keyId: string) => Promise<boolean>;

/** Why this process must not start without that key. Nothing if it can do without. */
async function whyNeeded(sql: Sql, key: StoredKey, isUnused: IsUnused): Promise<string | undefined> {
  const { keys, current, hashingKey } = sql.keyring;
  const setting = keys.size > 0 ? 'ENCRYPTION_KEY_PREVIOUS' : 'ENCRYPTION_KEY';
  const lack = `the encryption key ${key.id}, which this process lacks. Set that key as ${setting}. In createInbox, it belongs in encryptionKeys.`;
  // Two processes with no key in common would each make a hashing key, and could not find each other's duplicates.
  if (key.isInUse || (key.isHeld && keys.size > 0 && !hashingKey)) return `A running process has ${lack}`;
  const keepsHashingKey = current && hashingKey;
  if (!key.wasUsed || ((keepsHashingKey || !(await hasKeyedHashes(sql))) && (await isUnused(sql, key.id))))
    return undefined;
  return `Stored rows need ${lack}\nIf that key is lost, this command gives up those rows for good: webhook-inbox encrypt --give-up ${key.id}`;
}

/** Returns the known keys that this process lacks. It throws a `UserError` if the process needs one of them. */
export async function checkKeys(
  sql: Sql,
  isUnused: IsUnused = async (sql, keyId) => !(await hasRowsUnder(sql, keyId)),
): Promise<StoredKey[]> {
  const stored = await readStoredKeys(sql);
  takeHashingKey(sql.keyring, stored);
  const lacking = stored.filter(({ id }) => !sql.keyring.keys.has(id));
  for (const key of lacking) {
    const why = await whyNeeded(sql, key, isUnused);
    if (why) throw new UserError(why);
  }
  return lacking;
}

/** Makes 0.2.0 refuse to start for as long as rows may be encrypted. */
export async function markForOlderBuilds(sql: Sql): Promise<void> {
  await sql.query(
    `update webhook_inbox.migration_progress
     set breaking = exists (select from webhook_inbox.encryption_keys where is_used) where version = $1`,
    [ENCRYPTION_MIGRATION],
  );
}

/** Checks this process's keys against the database, and records them there. The first process makes the hashing key. */
export async function registerKeys(pool: Pool, leaseSeconds: number): Promise<void> {
  const { keyring } = pool;
  if (keyring.keys.size === 0 && (await readStoredKeys(pool)).length === 0) return;
  await exclusively(pool, 'encryption', async (sql) => {
    const lacking = await checkKeys(sql, retireIfUnused);
    if (keyring.keys.size > 0) keyring.hashingKey ??= randomBytes(32);
    await holdKeys(sql, leaseSeconds);
    // The row of an ended process goes if this process's row can stand for it. A process without any key deletes no
    // row, because that could be the last copy of the hashing key.
    await sql.query(
      `delete from webhook_inbox.encryption_keys ended where running_until <= now() and process <> $2 and exists (
         select from webhook_inbox.encryption_keys own
         where own.process = $2 and (ended.id = any ($1) or own.id = ended.id and own.is_used >= ended.is_used))`,
      [lacking.map(({ id }) => id), keyring.process],
    );
    await markForOlderBuilds(sql);
  });
}
