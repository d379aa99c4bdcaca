import type { GroupPart } from '../../sources/define.js';
import type { Refs } from '../../sources/interpret.js';
import { CUT, fold, tailsOf } from '../db/fold.js';
import { toStored } from '../db/text.js';

/** Raise this when `fold` or the refs of a built-in source change. The indexer then writes the stored refs again. */
export const REFS_VERSION = 2;
/** The sender waits for intake. So if a delivery has more refs than this, the background indexer writes them. */
const MAX_AT_INTAKE = 16;
const MAX_NAMES_AT_INTAKE = 64;
/** A flat list with more names than this is treated as many documents, and not as the names of one document. */
const MAX_NAMES_OF_ONE = 6;
const SHARED = 0;

/** As `add_refs` takes it. */
type RefRow = [document: number, folded: string, sent?: string];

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
