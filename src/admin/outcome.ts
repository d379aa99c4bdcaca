// What a bulk action did, step by step. The service and the commands both add its steps up.
import type { Received } from './sent.js';
import type * as wire from './wire/index.js';

export type Verb = 'replay' | 'retry' | 'cancel' | 'dismiss' | 'release' | 'erase';

export type Step = Received<typeof wire.Step>;

/** What was done, or in a dry run what would be. */
export type Outcome = Omit<Step, 'nextCursor'>;

const NO_COUNTS = {
  count: 0,
  conflicts: 0,
  duplicates: 0,
  otherSpellings: 0,
  emitted: 0,
  spared: 0,
  shared: 0,
  orphaned: 0,
  interrupted: 0,
  leftCount: 0,
};

export const emptyOutcome = (actionId: string, seenAt: Date): Outcome => ({
  ...NO_COUNTS,
  ...{ handlers: [], errors: [], releases: [], left: [] },
  actionId,
  seenAt: seenAt.toISOString(),
});

/** Whether `force` would change what an action left, or override its refusal. */
export const yieldsToForce = ({ code }: { code: string }) => code === 'not_replayable' || code === 'unfinished';

/** Whether the action that a dry run foresaw would change anything. A release also marks the conflicts that it finds. */
export const hasWork = ({ count, emitted, left }: Outcome) =>
  count + emitted > 0 || left.some(({ code }) => code === 'conflict');

const MAX_NAMED = 100;

function addCounts<Row extends { count: number; timers?: number | undefined }>(
  rows: Row[],
  keyOf: (row: Row) => string,
): Row[] {
  const sums = new Map<string, Row>();
  for (const row of rows) {
    const { count = 0, timers = 0 } = sums.get(keyOf(row)) ?? {};
    const sum = { ...row, count: row.count + count };
    if (row.timers !== undefined || timers > 0) sum.timers = (row.timers ?? 0) + timers;
    sums.set(keyOf(row), sum);
  }
  return [...sums.values()].sort((a, b) => b.count - a.count);
}

export function addOutcomes(sum: Outcome, more: Partial<Outcome>): Outcome {
  const total = {
    ...sum,
    handlers: addCounts([...sum.handlers, ...(more.handlers ?? [])], ({ name }) => name),
    errors: addCounts([...sum.errors, ...(more.errors ?? [])], ({ error }) => error).slice(0, MAX_NAMED),
    releases: [...sum.releases, ...(more.releases ?? [])].slice(0, MAX_NAMED),
    left: [...sum.left, ...(more.left ?? [])].slice(0, MAX_NAMED),
  };
  for (const name of Object.keys(NO_COUNTS) as (keyof typeof NO_COUNTS)[]) total[name] += more[name] ?? 0;
  return total;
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
