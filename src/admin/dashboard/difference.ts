import { setImmediate } from 'node:timers/promises';
import { readableText } from '../../sources/body.js';
import { meaningOf, membersOf, opens } from '../../sources/json-text.js';

/** `before` and `after` are JSON text. `before` is undefined for an added value, and `after` for a removed value. */
export interface Change {
  path: string;
  before: string | undefined;
  after: string | undefined;
}

/** The changes whose paths differ only in array indexes. They are grouped so that 5,000 timestamps cannot hide one amount. */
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
const MAX_ALIGNED_ITEMS = 250_000;
// This process may also be taking deliveries, which must not wait for a large comparison.
const PAIRS_PER_TURN = 10_000;

type Pair = [step: string | number | undefined, before: string | undefined, after: string | undefined];

type Path = (string | number)[];

function formatPath(path: Path): string {
  const steps = path.map((step) => {
    if (typeof step === 'number') return `[${step}]`;
    return /^[\p{L}_$][\p{L}\d_$]{0,99}$/u.test(step) ? `.${step}` : `[${JSON.stringify(step.slice(0, 100))}]`;
  });
  return `$${steps.join('')}`;
}

function entriesOf(object: string): Map<string, string | undefined> {
  const members = membersOf(object);
  const entries = new Map<string, string | undefined>();
  for (const key of members) entries.set(meaningOf(key), members.next().value);
  return entries;
}

function* pairKeys(before: string, after: string): Generator<Pair> {
  const [old, now] = [entriesOf(before), entriesOf(after)];
  for (const [key, value] of old) yield [key, value, now.get(key)];
  for (const [key, value] of now) if (!old.has(key)) yield [key, undefined, value];
}

function countItems(array: string): number {
  let count = 0;
  for (const _ of membersOf(array)) count++;
  return count;
}

function* pairItems(before: string, after: string): Generator<Pair> {
  const counts = [countItems(before), countItems(after)];
  const longest = Math.max(...counts);
  if (counts[0] !== counts[1] && longest <= MAX_ALIGNED_ITEMS)
    return yield* alignItems([...membersOf(before)], [...membersOf(after)]);
  const [old, now] = [membersOf(before), membersOf(after)];
  for (let index = 0; index < longest; index++) yield [index, old.next().value, now.next().value];
}

/** Steps over the items that were added or removed, so that the rows after a new row do not count as changed. */
function* alignItems(old: string[], now: string[]): Generator<Pair> {
  const lastIndexes = (items: string[]) => new Map<unknown, number>(items.map((item, index) => [item, index]));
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
export async function differenceOf(original: Buffer, copy: Buffer): Promise<Difference> {
  const fields = new Map<string, ChangedField>();
  let count = 0;

  function record(path: Path, before: string | undefined, after: string | undefined): void {
    count++;
    const pattern = formatPath(path.map((step) => (typeof step === 'number' ? 0 : step))).replaceAll('[0]', '[*]');
    if (!fields.has(pattern) && fields.size < MAX_FIELDS) fields.set(pattern, { pattern, count: 0, examples: [] });
    const field = fields.get(pattern);
    if (field && ++field.count <= EXAMPLES_PER_FIELD) field.examples.push({ path: formatPath(path), before, after });
  }

  let pairsRead = 0;
  async function compare(path: Path, pairs: Iterable<Pair>): Promise<void> {
    for (const [step, before, after] of pairs) {
      if (++pairsRead % PAIRS_PER_TURN === 0) await setImmediate();
      if (before === after || (before && after && isSameString(before, after))) continue;
      const own = step === undefined ? path : [...path, step];
      if (before && after && opens(before[0]) && before[0] === after[0] && own.length < MAX_DEPTH)
        await compare(own, before[0] === '{' ? pairKeys(before, after) : pairItems(before, after));
      else record(own, before, after);
    }
  }

  await compare([], [[undefined, readableText(original), readableText(copy)]]);
  return { count, fields: [...fields.values()].sort((a, b) => a.count - b.count) };
}
