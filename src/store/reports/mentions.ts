import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';
import { shortKeyedHash } from '../encryption/hashes.js';
import { storedNames, toNames, toRefRows } from '../events/refs.js';

const MAX_NAMES = 20;

/** A place where an event or a held delivery names something. */
export interface Mention {
  id: string;
  /** As it was sent. */
  text: string;
  /** All names that the delivery gives the same document, `text` included. Empty if several documents share `text`. */
  names: string[];
  /** What the delivery's documents share, such as their run. */
  shared: string[];
}

const namesIn = (id: string, document: string) => storedNames(id, document, MAX_NAMES);

/** An encrypted ref has no text of its own. So `folded` says which of its document's names was looked up. */
function toMention({ keyring }: Sql, row: Mention, folded?: string): Mention {
  const [names, shared] = [toNames(keyring, row.names, row.id), toNames(keyring, row.shared, row.id)];
  const isStoredThere = (name: string) => toRefRows({ refs: [name] }).some((ref) => ref[1] === folded);
  const text = folded ? ([...names, ...shared].find(isStoredThere) ?? '') : fromStored(row.text);
  return { id: row.id, text, names: names.slice(0, MAX_NAMES), shared: shared.slice(0, MAX_NAMES) };
}

/** The newest `each` mentions of each of these folded names, and at most `limit` in all. */
export async function readMentions(sql: Sql, folded: string[], each: number, limit: number): Promise<Mention[]> {
  if (folded.length === 0) return [];
  const plain = folded.map(toStored);
  const byKeyedHash = new Map(sql.keyring.hashingKey && plain.map((text) => [shortKeyedHash(sql.keyring, text), text]));
  const { rows } = await sql.query<Mention & { folded: string }>(
    `select r.id, r.folded, coalesce(r.sent, r.folded) as text, ${namesIn('r.id', 'nullif(r.document, 0)')} as names,
       ${namesIn('r.id', '0')} as shared
     from ${fn.newest_refs}($1, $2, $3) r`,
    [[...byKeyedHash.keys(), ...plain], each, limit],
  );
  return rows.map((row) => toMention(sql, row, byKeyedHash.get(row.folded)));
}

/** What these deliveries name. A delivery about several documents gives only the ids that those documents share. */
export async function readOwnMentions(sql: Sql, ids: string[]): Promise<Mention[]> {
  const isAlone = '(select true from webhook_inbox.refs where id = wanted.id and document = 2 limit 1) is null';
  const { rows } = await sql.query<Mention>(
    `select id, '' as text, case when ${isAlone} then ${namesIn('wanted.id', '1')} else '{}' end as names,
       ${namesIn('wanted.id', '0')} as shared
     from unnest($1::bigint[]) as wanted (id)`,
    [ids],
  );
  return rows.map((row) => toMention(sql, row));
}
