// What a bulk action did, step by step. The service and the commands both add its steps up.
import type { Received } from './sent.js';
import type * as wire from './wire.js';

export type Verb = 'replay' | 'retry' | 'cancel' | 'dismiss' | 'release' | 'erase';

export type Step = Received<typeof wire.Step>;

/** What was done, or in a dry run what would be. */
export type Outcome = Omit<Step, 'nextCursor'>;

export const emptyOutcome = (actionId: string, seenAt: Date): Outcome => ({
  ...{ count: 0, conflicts: 0, emitted: 0, leftCount: 0 },
  ...{ handlers: [], errors: [], releases: [], left: [] },
  actionId,
  seenAt: seenAt.toISOString(),
});

/** Whether `force` would change what an action left, or override its refusal. */
export const yieldsToForce = ({ code }: { code: string }) => code === 'not_replayable' || code === 'unfinished';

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
    releases: [...sum.releases, ...(more.releases ?? [])].slice(0, MAX_NAMED),
    conflicts: sum.conflicts + (more.conflicts ?? 0),
    emitted: sum.emitted + (more.emitted ?? 0),
    leftCount: sum.leftCount + (more.leftCount ?? 0),
    left: [...sum.left, ...(more.left ?? [])].slice(0, MAX_NAMED),
  };
}

/** A failure in the middle of a change. */
export interface ChangeFailure extends Error {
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
    const { nextCursor, ...outcome } = await step(cursor).catch((error: ChangeFailure) => {
      throw Object.assign(error, { done: sum?.count });
    });
    // An older replica's answer may lack some fields.
    sum ??= { ...emptyOutcome(outcome.actionId, new Date(outcome.seenAt)), sealed: outcome.sealed };
    sum = addOutcomes(sum, outcome);
    cursor = nextCursor ?? undefined;
    if (cursor) onProgress?.(sum.count);
  } while (cursor);
  return sum;
}
