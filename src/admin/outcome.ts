// What a bulk action did, step by step. The service and the commands both add its steps up.

export type Verb = 'replay' | 'retry' | 'cancel' | 'dismiss' | 'release' | 'erase';

/** What was done, or in a dry run what would be. */
export interface Outcome {
  count: number;
  /** Send these two from a dry run with the real one, to act once, and only on what was counted. */
  actionId: string;
  seenAt: string;
  /** Whose jobs they are, and why those would not run now. */
  handlers: { name: string; count: number; waits: 'paused' | 'not running' | null }[];
  /** In a dry run, the jobs' last errors. */
  errors: { error: string; count: number }[];
  /** Released conflicts, each of which runs its handlers a second time. */
  conflicts: number;
  /** Events that came from erased ones, and went with them. A dry run may count one twice. */
  emitted: number;
  /** What matched but was left as it is, and the first of those. */
  leftCount: number;
  left: { id: string; why: string }[];
  /** Unverified deliveries that an erasure could not search, if there are any. */
  sealed?: { count: number; lastExpiresAt: string } | undefined;
}

export interface Step extends Outcome {
  /** Send the same request with this as `cursor` for the next step. Null after the last. */
  nextCursor: string | null;
}

const MAX_NAMED = 100;

function addCounts<Row extends { count: number }>(rows: Row[], keyOf: (row: Row) => string): Row[] {
  const sums = new Map<string, Row>();
  for (const row of rows) sums.set(keyOf(row), { ...row, count: row.count + (sums.get(keyOf(row))?.count ?? 0) });
  return [...sums.values()].sort((a, b) => b.count - a.count);
}

export function addOutcomes(sum: Outcome, more: Partial<Outcome>): Outcome {
  return {
    ...sum,
    count: sum.count + (more.count ?? 0),
    handlers: addCounts([...sum.handlers, ...(more.handlers ?? [])], ({ name }) => name),
    errors: addCounts([...sum.errors, ...(more.errors ?? [])], ({ error }) => error).slice(0, MAX_NAMED),
    conflicts: sum.conflicts + (more.conflicts ?? 0),
    emitted: sum.emitted + (more.emitted ?? 0),
    leftCount: sum.leftCount + (more.leftCount ?? 0),
    left: [...sum.left, ...(more.left ?? [])].slice(0, MAX_NAMED),
  };
}

/** A failure in the middle of a change. */
export interface Failure extends Error {
  /** Whether the step that failed was made. Absent if it was refused. */
  changed?: 'no' | 'unknown' | undefined;
  /** How many rows earlier steps had changed. */
  done?: number | undefined;
}

/** Repeats a step to the action's end. */
export async function runSteps(
  step: (cursor: string | undefined) => Promise<Step>,
  onProgress?: (count: number) => void,
): Promise<Outcome> {
  let sum: Outcome | undefined;
  let cursor: string | undefined;
  do {
    const { nextCursor, ...outcome } = await step(cursor).catch((error: Failure) => {
      throw Object.assign(error, { done: sum?.count });
    });
    sum = sum ? addOutcomes(sum, outcome) : outcome;
    cursor = nextCursor ?? undefined;
    if (cursor) onProgress?.(sum.count);
  } while (cursor);
  return sum;
}
