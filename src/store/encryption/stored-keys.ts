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
       select id, encode(hashing_key, 'hex') as "hashingKey", held_until > clock_timestamp() as "isHeld",
         used_until is not null as "wasUsed", used_until > clock_timestamp() is true as "isInUse"
       from webhook_inbox.encryption_keys) k`,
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
  const { keys, current, hashingKey } = sql.keyring;
  if (!hashingKey) return;
  await sql.query(
    `insert into webhook_inbox.encryption_keys as stored (id, hashing_key, held_until, used_until)
     select id, decode(hashing_key, 'hex'), until, case when id = $3 then until end
     from unnest($1::text[], $2::text[]) as given (id, hashing_key), lateral (select now() + make_interval(secs => $4) as until) lease
     order by id
     on conflict (id) do update set held_until = excluded.held_until, used_until = coalesce(excluded.used_until, stored.used_until)`,
    [
      [...keys.keys()],
      [...keys.values()].map((key) => key.encrypt('hashing key', hashingKey).toString('hex')),
      current?.id,
      seconds,
    ],
  );
}

/** Why this process must not start without that key. Nothing if it can do without. */
async function whyNeeded(sql: Sql, { id, isHeld, wasUsed, isInUse }: StoredKey): Promise<string | undefined> {
  const { keys, current, hashingKey } = sql.keyring;
  const setting = keys.size > 0 ? 'ENCRYPTION_KEY_PREVIOUS' : 'ENCRYPTION_KEY';
  const fix = `Set that key as ${setting}. In createInbox, it belongs in encryptionKeys.`;
  const keepsHashes = current && hashingKey;
  if (wasUsed && ((await hasRowsUnder(sql, id)) || (!keepsHashes && (await hasKeyedHashes(sql))))) {
    return (
      `Stored rows need the encryption key ${id}, which this process lacks. ${fix}\n` +
      `If that key is lost, this command gives up those rows for good: webhook-inbox encrypt --give-up ${id}`
    );
  }
  // Two processes with no key in common would each make a hashing key, and could not find each other's duplicates.
  if (isInUse || (isHeld && keys.size > 0 && !hashingKey))
    return `A running process has the encryption key ${id}, which this process lacks. ${fix}`;
  return undefined;
}

/** A process that lacks a key does not start without this. It throws a `UserError` if stored rows need that key. */
export async function checkKeys(sql: Sql): Promise<StoredKey[]> {
  const stored = await readStoredKeys(sql);
  takeHashingKey(sql.keyring, stored);
  const lacking = stored.filter(({ id }) => !sql.keyring.keys.has(id));
  for (const key of lacking) {
    const why = await whyNeeded(sql, key);
    if (why) throw new UserError(why);
  }
  return lacking;
}

/** Makes 0.2.0 refuse to start for as long as rows may be encrypted. */
export async function markForOlderBuilds(sql: Sql): Promise<void> {
  await sql.query(
    `update webhook_inbox.migration_progress
     set breaking = exists (select from webhook_inbox.encryption_keys where used_until is not null) where version = $1`,
    [ENCRYPTION_MIGRATION],
  );
}

/** Checks this process's keys against the database, and records them there. The first process makes the hashing key. */
export async function registerKeys(pool: Pool, leaseSeconds: number): Promise<void> {
  const { keyring } = pool;
  if (keyring.keys.size === 0 && (await readStoredKeys(pool)).length === 0) return;
  await exclusively(pool, 'encryption', async (sql) => {
    const unneeded = (await checkKeys(sql)).filter(({ isHeld }) => !isHeld).map(({ id }) => id);
    await sql.query('delete from webhook_inbox.encryption_keys where id = any ($1) and held_until <= now()', [
      unneeded,
    ]);
    if (keyring.keys.size > 0) keyring.hashingKey ??= randomBytes(32);
    await holdKeys(sql, leaseSeconds);
    await markForOlderBuilds(sql);
  });
}

/** Records that no row needs these keys, so that a process without them starts with no search of the tables. */
export async function markUnused(sql: Sql, keyIds: string[]): Promise<void> {
  await sql.query(
    'update webhook_inbox.encryption_keys set used_until = null where id = any ($1) and used_until <= now()',
    [keyIds],
  );
}
