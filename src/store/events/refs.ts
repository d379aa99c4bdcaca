import type { GroupPart } from '../../sources/define.js';
import type { Refs } from '../../sources/interpret.js';
import { CUT, fold, tailsOf } from '../db/fold.js';
import { fromStored, toStored } from '../db/text.js';
import { decryptText, encryptText, orIfUnreadable } from '../encryption/columns.js';
import { shortKeyedHash } from '../encryption/hashes.js';
import type { Keyring } from '../encryption/keyring.js';

/** Raise this when `fold` or the refs of a built-in source change. The indexer then writes the stored refs again. */
export const REFS_VERSION = 2;
/** The sender waits for intake. So if a delivery has more refs than this, the background indexer writes them. */
const MAX_AT_INTAKE = 16;
const MAX_NAMES_AT_INTAKE = 64;
/** A flat list with more names than this is treated as many documents, and not as the names of one document. */
const MAX_NAMES_OF_ONE = 6;
const SHARED = 0;

/** As `add_refs` takes it. */
export type RefRow = [document: number, folded: string, sent?: string];

interface Described {
  refs?: Refs | undefined;
  parts?: GroupPart[] | undefined;
}

function addRows(rows: RefRow[], document: number, sent: string): void {
  const folded = fold(sent);
  rows.push(folded === sent ? [document, toStored(folded)] : [document, toStored(folded), toStored(sent)]);
  for (const tail of tailsOf(folded)) rows.push([document, toStored(CUT + tail), toStored(sent)]);
}

/** The names of each document, and the ids that the documents share. */
export function splitRefs({ refs = [], parts = [] }: Described): { documents: string[][]; shared: string[] } {
  const shared = new Set(parts.map(({ id }) => id));
  let documents = refs.filter((ref) => typeof ref !== 'string');
  const bare = refs.filter((ref) => typeof ref === 'string').filter((ref) => !shared.has(ref));
  if (documents.length > 0) for (const ref of bare) shared.add(ref);
  else documents = bare.length > MAX_NAMES_OF_ONE ? bare.map((ref) => [ref]) : [bare];
  // A run has a row for each line of a document.
  if (documents.length > 1) documents = [...new Map(documents.map((names) => [names.join('\0'), names])).values()];
  return { documents, shared: [...shared] };
}

export function toRefRows(described: Described): RefRow[] {
  const { documents, shared } = splitRefs(described);
  // This runs for every delivery, and `flatMap` is slow in V8.
  const rows: RefRow[] = [];
  for (const ref of shared) addRows(rows, SHARED, ref);
  for (const [index, names] of documents.entries()) for (const name of names) addRows(rows, index + 1, name);
  return rows;
}

/** The fields of a delivery's row that `add_refs` and the column `indexed` are filled from. */
export function refFields(described: Described): { refs?: RefRow[]; indexLater?: true } {
  if (!described.refs && !described.parts) return {};
  const { refs = [] } = described;
  const names = refs.reduce((sum, ref) => sum + (typeof ref === 'string' ? 1 : ref.length), 0);
  return refs.length > MAX_AT_INTAKE || names > MAX_NAMES_AT_INTAKE
    ? { indexLater: true }
    : { refs: toRefRows(described) };
}

/**
 * With an encryption key, a ref holds a keyed hash in place of its folded text. One ciphertext has all names of a
 * document, because each ciphertext costs intake time. It is the `sent` of the document's first ref, and the other refs
 * have '' there.
 */
export function encryptRefs(keyring: Keyring, rows: RefRow[]): RefRow[] {
  if (!keyring.current) return rows;
  const names = new Map<number, string[]>();
  for (const [document, folded, sent] of rows) {
    if (!names.has(document)) names.set(document, []);
    if (!folded.startsWith(CUT)) names.get(document)?.push(sent ?? folded);
  }
  return rows.map(([document, folded]) => {
    const own = names.get(document);
    names.delete(document);
    // Stored text has no line break of its own.
    return [document, shortKeyedHash(keyring, folded), own ? encryptText(keyring, 'names', own.join('\n')) : ''];
  });
}

/** SQL: the names of one document of a delivery, for `toNames`. */
export const storedNames = (id: string, document: string, limit: number | 'all' = 'all') =>
  `array(select coalesce(sent, folded) from webhook_inbox.refs where id = ${id} and document = ${document}
     and not starts_with(folded, '${CUT}') and sent is distinct from '' limit ${limit})`;

/** The names as they were sent. Names that cannot be decrypted are left out. */
export function toNames(keyring: Keyring, stored: string[], id: string): string[] {
  const namesIn = (text: string) => decryptText(keyring, 'names', text, id).split('\n').map(fromStored);
  return stored.flatMap((text) =>
    orIfUnreadable(
      () => namesIn(text),
      () => [],
    ),
  );
}
