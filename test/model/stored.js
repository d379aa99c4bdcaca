// What the database itself holds, as someone sees it who does not go through the inbox.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { postgresProgram, query } from '../support/postgres.js';

/** Each table of the inbox, as `{ path, text }`. Bytes are written as hex. */
export function readTables(url) {
  return query(
    url,
    `select 'the table ' || tablename as path,
       query_to_xml(format('select t::text from webhook_inbox.%I t', tablename), true, true, '')::text as text
     from pg_tables where schemaname = 'webhook_inbox'`,
  );
}

/** A dump of the whole database, in the same form. The list is empty if `pg_dump` is not installed. */
export async function readDump(url) {
  const program = postgresProgram('pg_dump');
  if (!program) return [];
  const { stdout } = await promisify(execFile)(program, ['--data-only', url], { maxBuffer: 2 ** 28 });
  return [{ path: 'the output of pg_dump', text: stdout }];
}

/** The logs of attempts, as `{ eventId, log }`. An encrypted log is decrypted with one of `keys`, or this throws. */
export async function readLogs(url, build, keys) {
  const load = (file) => import(pathToFileURL(join(build, 'dist/store/encryption', file)));
  const [{ EncryptionKey, Keyring }, { decryptText }] = await Promise.all(['keyring.js', 'columns.js'].map(load));
  const keyring = new Keyring();
  for (const key of keys.map((text) => new EncryptionKey(text))) keyring.keys.set(key.id, key);
  const rows = await query(url, 'select event_id, log from webhook_inbox.attempts where log is not null');
  return rows.map(({ event_id: eventId, log }) => ({ eventId, log: decryptText(keyring, 'log', log, eventId) }));
}
