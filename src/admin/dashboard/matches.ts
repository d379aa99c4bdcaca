import { fold } from '../../store/db/fold.js';
import { asJson, closes, endOfValue, formatPath, meaningOf, opens, type Path, tokenAfter } from './json-text.js';

export interface Match {
  /** Of the value, or of the key, that has the text. */
  path: string;
  /** The JSON text of the record around it. */
  record: string;
}

export interface Matches {
  text: string;
  count: number;
  /** How many come before `items`. */
  skipped: number;
  items: Match[];
}

export const MATCHES_PER_PAGE = 10;
const MAX_RECORD_LENGTH = 20_000;
const MAX_DEPTH = 100;

/** As people type it. The full stop keeps `fold` from taking the text for a file's path and dropping its folders. */
export const plain = (text: string) => fold(`${text}.`).slice(0, -1);

/** The nearest item of an array around a token, or else its object, or else, if those are too long, the token. */
function recordAround(json: string, path: Path, starts: number[], token: string, wanted: string): string {
  const item = path.findLastIndex((step, depth) => typeof step === 'number' && depth < starts.length - 1) + 1;
  for (const start of [item > 0 ? starts[item] : undefined, starts.at(-1)]) {
    if (start === undefined) continue;
    const nearby = json.slice(start, start + MAX_RECORD_LENGTH);
    const end = endOfValue(nearby, 0);
    if (end < MAX_RECORD_LENGTH) return nearby.slice(0, end);
  }
  if (token.length < MAX_RECORD_LENGTH) return token;
  const text = meaningOf(token);
  // Folding can change a text's length, so the place is found in pieces that overlap.
  let from = 0;
  while (from < text.length && !plain(text.slice(from, from + 4_000)).includes(wanted)) from += 2_000;
  return JSON.stringify(`…${text.slice(from, from + 4_000)}…`);
}

/** Finds `text` in the keys and values of a body of any size, in one pass. */
export function findMatches(body: Buffer, text: string, skipped: number): Matches {
  const json = asJson(body);
  const wanted = plain(text.replace(/^"(.+)"$/, '$1'));
  const items: Match[] = [];
  const path: Path = [];
  const starts: number[] = [];
  let count = 0;
  let tooDeep = 0;
  let previous: string | undefined;
  for (let span = tokenAfter(json, 0); span; span = tokenAfter(json, span.end)) {
    const first = json[span.start];
    const step = tooDeep > 0 ? undefined : path.at(-1);
    if (opens(first)) {
      if (path.length === MAX_DEPTH) tooDeep++;
      else starts[path.push(first === '[' ? 0 : '') - 1] = span.start;
    } else if (closes(first)) {
      if (tooDeep > 0) tooDeep--;
      else path.length = starts.length = Math.max(0, path.length - 1);
    } else if (first === ',') {
      if (typeof step === 'number') path[path.length - 1] = step + 1;
    } else if (first !== ':') {
      const token = json.slice(span.start, span.end);
      const meaning = meaningOf(token);
      if (typeof step === 'string' && previous !== ':') path[path.length - 1] = meaning;
      if (plain(meaning).includes(wanted) && ++count > skipped && items.length < MATCHES_PER_PAGE)
        items.push({ path: formatPath(path), record: recordAround(json, path, starts, token, wanted) });
    }
    previous = first;
  }
  return { text, count, skipped, items };
}
