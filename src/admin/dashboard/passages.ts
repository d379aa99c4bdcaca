/** Text that two values have in common, and then what each has in place of the other. */
export interface Passage {
  same: string;
  before: string;
  after: string;
}

/** After a change, two texts are in step again once this many characters are equal. */
const IN_STEP = 8;
/** Once the changes are this long in all, the rest counts as one change. That bounds the work. */
const MAX_SEARCHED = 4_000;
const MAX_PASSAGES = 50;

const isSecondHalf = (text: string, at: number) => /[\udc00-\udfff]/.test(text.charAt(at));

/** How many characters to skip in each text to get in step. Nothing if that takes more than `reach`. */
function skipsToStep(texts: [string, string], reach: number): number[] | undefined {
  const seen = [new Map<string, number>(), new Map<string, number>()];
  for (let skip = 0; skip < Math.min(reach, Math.max(texts[0].length, texts[1].length)); skip++) {
    for (const [side, text] of texts.entries()) {
      const ahead = text.slice(skip, skip + IN_STEP);
      if (!ahead || isSecondHalf(text, skip)) continue;
      const otherSkip = seen[1 - side]?.get(ahead);
      if (otherSkip !== undefined) return side === 0 ? [skip, otherSkip] : [otherSkip, skip];
      if (!seen[side]?.has(ahead)) seen[side]?.set(ahead, skip);
    }
  }
  return undefined;
}

/** Splits two texts at every place where they differ. The passages, joined, give both texts back. */
export function passagesOf(before: string, after: string): Passage[] {
  const passages: Passage[] = [];
  let [old, now] = [before, after];
  for (let reach = MAX_SEARCHED; old || now; ) {
    let same = 0;
    while (same < old.length && old[same] === now[same]) same++;
    if (same > 0 && isSecondHalf(old, same)) same--;
    const rests: [string, string] = [old.slice(same), now.slice(same)];
    const [oldSkip = Infinity, nowSkip = Infinity] =
      (passages.length < MAX_PASSAGES && skipsToStep(rests, reach)) || [];
    passages.push({ same: old.slice(0, same), before: rests[0].slice(0, oldSkip), after: rests[1].slice(0, nowSkip) });
    [old, now] = [rests[0].slice(oldSkip), rests[1].slice(nowSkip)];
    reach -= Math.max(oldSkip, nowSkip);
  }
  return passages;
}
