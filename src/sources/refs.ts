/** The ids and file names that a delivery is about. An inner list has those of one document. */
export type Refs = (string | string[])[];

const MAX_REF_LENGTH = 1024;

function toRef(ref: unknown): string | undefined {
  if (typeof ref === 'number') return String(ref);
  return typeof ref === 'string' && ref && ref.length <= MAX_REF_LENGTH ? ref : undefined;
}

/**
 * The usable names that a `refs` function returns. The payload may have failed its checks. Refs only help to find a
 * delivery, so an error in the function is ignored.
 */
export function readRefs(read: () => readonly unknown[] | undefined): Refs {
  const refs: Refs = [];
  try {
    const given = read() ?? [];
    // A single id would otherwise be read letter by letter.
    for (const ref of typeof given === 'object' ? given : [given]) {
      const found = Array.isArray(ref) ? ref.map(toRef).filter((name) => name !== undefined) : toRef(ref);
      if (found?.length) refs.push(found);
    }
  } catch {}
  return refs;
}

/** If each list describes exactly one document, that is the same document. Two arrays would count as two documents. */
export function joinRefs(...lists: [Refs, Refs]): Refs {
  const all = lists.flat();
  if (!lists.every((refs) => refs.filter(Array.isArray).length === 1)) return all;
  return [[...new Set(all.filter(Array.isArray).flat())], ...all.filter((ref) => typeof ref === 'string')];
}
