import type { GroupPart } from '../../sources/define.js';
import type { Refs } from '../../sources/interpret.js';
import { fold } from '../db/fold.js';
import { toStored } from '../db/text.js';

/** The sender waits for intake. So if a delivery has more refs than this, the background indexer writes them. */
const MAX_AT_INTAKE = 16;
/** A flat list with more names than this is treated as many documents, and not as the names of one document. */
const MAX_NAMES_OF_ONE = 6;
const SHARED = 0;

/** As `add_refs` takes it. */
type RefRow = [document: number, folded: string, sent?: string];

interface Described {
  refs?: Refs | undefined;
  parts?: GroupPart[] | undefined;
}

function toRow(document: number, sent: string): RefRow {
  const folded = fold(sent);
  return folded === sent ? [document, toStored(folded)] : [document, toStored(folded), toStored(sent)];
}

export function toRefRows({ refs = [], parts = [] }: Described): RefRow[] {
  const shared = new Set(parts.map(({ id }) => id));
  let documents = refs.filter((ref) => typeof ref !== 'string');
  const bare = refs.filter((ref) => typeof ref === 'string').filter((ref) => !shared.has(ref));
  if (documents.length > 0) for (const ref of bare) shared.add(ref);
  else documents = bare.length > MAX_NAMES_OF_ONE ? bare.map((ref) => [ref]) : [bare];
  // A run has a row for each line of a document.
  if (documents.length > 1) documents = [...new Map(documents.map((names) => [names.join('\0'), names])).values()];

  const rows = [...shared].map((ref) => toRow(SHARED, ref));
  for (const [index, names] of documents.entries()) for (const name of names) rows.push(toRow(index + 1, name));
  return rows;
}

/** The fields of a delivery's row that `add_refs` and the column `indexed` are filled from. */
export function refFields(described: Described): { refs?: RefRow[]; indexLater?: true } {
  if (!described.refs && !described.parts) return {};
  return (described.refs?.length ?? 0) > MAX_AT_INTAKE ? { indexLater: true } : { refs: toRefRows(described) };
}
