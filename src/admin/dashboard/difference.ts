import { asJson, formatPath, meaningOf, membersOf, opens, type Path } from './json-text.js';

/** The values are JSON text. One is absent where something was added or removed. */
export interface Change {
  path: string;
  before: string | undefined;
  after: string | undefined;
}

/** The changes whose paths are the same but for their indexes, so that 5,000 new timestamps cannot hide one amount. */
export interface ChangedField {
  pattern: string;
  count: number;
  examples: Change[];
}

export interface Difference {
  count: number;
  fields: ChangedField[];
}

const MAX_FIELDS = 200;
const EXAMPLES_PER_FIELD = 10;
// Each level reads its text again. Anything deeper is compared, and shown, as one value.
const MAX_DEPTH = 24;

type Pair = [step: string | number, before: string | undefined, after: string | undefined];

function entriesOf(object: string): Map<string, string | undefined> {
  const members = membersOf(object);
  const entries = new Map<string, string | undefined>();
  for (let at = 0; at < members.length; at += 2) entries.set(meaningOf(members[at] as string), members[at + 1]);
  return entries;
}

function* pairKeys(before: string, after: string): Generator<Pair> {
  const [old, now] = [entriesOf(before), entriesOf(after)];
  for (const [key, value] of old) yield [key, value, now.get(key)];
  for (const [key, value] of now) if (!old.has(key)) yield [key, undefined, value];
}

/** Pairs items by position, but steps over those added or removed, so that one new row does not change all after it. */
function* pairItems(before: string, after: string): Generator<Pair> {
  const [old, now] = [membersOf(before), membersOf(after)];
  const lastIndexes = (items: string[]) => {
    const indexes = new Map<string | undefined, number>();
    for (const [index, item] of items.entries()) indexes.set(item, index);
    return indexes;
  };
  const [inOld, inNow] = [lastIndexes(old), lastIndexes(now)];
  for (let i = 0, j = 0; i < old.length || j < now.length; ) {
    const oldComesLater = (inNow.get(old[i]) ?? -1) > j;
    const nowCameLater = (inOld.get(now[j]) ?? -1) > i;
    const surplus = now.length - j - (old.length - i);
    if (old[i] === now[j]) [i, j] = [i + 1, j + 1];
    else if (i === old.length || (oldComesLater && surplus > 0)) yield [j, undefined, now[j++]];
    else if (j === now.length || (nowCameLater && surplus < 0)) yield [i, old[i++], undefined];
    else yield [j, old[i++], now[j++]];
  }
}

const isSameString = (a: string, b: string) => a[0] === '"' && b[0] === '"' && meaningOf(a) === meaningOf(b);

/** What differs between two bodies, by JSON path. White space, escapes and the order of keys are no difference. */
export function differenceOf(original: Buffer, copy: Buffer): Difference {
  const fields = new Map<string, ChangedField>();
  let count = 0;

  function record(path: Path, before: string | undefined, after: string | undefined): void {
    count++;
    const pattern = formatPath(path.map((step) => (typeof step === 'number' ? 0 : step))).replaceAll('[0]', '[*]');
    if (!fields.has(pattern) && fields.size < MAX_FIELDS) fields.set(pattern, { pattern, count: 0, examples: [] });
    const field = fields.get(pattern);
    if (field && ++field.count <= EXAMPLES_PER_FIELD) field.examples.push({ path: formatPath(path), before, after });
  }

  function compare(path: Path, before: string | undefined, after: string | undefined): void {
    if (before === after || (before && after && isSameString(before, after))) return;
    if (before && after && opens(before[0]) && before[0] === after[0] && path.length < MAX_DEPTH) {
      const pairs = before[0] === '{' ? pairKeys(before, after) : pairItems(before, after);
      for (const [step, old, now] of pairs) compare([...path, step], old, now);
    } else record(path, before, after);
  }

  compare([], asJson(original), asJson(copy));
  return { count, fields: [...fields.values()].sort((a, b) => a.count - b.count) };
}
