import type { Indexed } from '../runtime/indexed-set.js';
import type { ClaimedJob, JobResult } from '../store/jobs/queue.js';

/** A job that this process holds. */
export interface Job extends ClaimedJob, Indexed {
  /** Already parsed by intake, for one job of the event to take. */
  payload: unknown;
  /** When it reached this process, on the clock of `performance.now()`. */
  arrivedAt: number;
  attempt: { release(): void; lose(certain: boolean): void } | undefined;
  /** It was lost in crashes, and has not been cleared by running to an end. */
  suspect: boolean;
}

// Every field is written out, so that all jobs have one shape in V8.
export function toJob(
  { handler, eventId, claim, event, attempts, keyed, deferredSince }: ClaimedJob,
  payload?: unknown,
): Job {
  return {
    handler,
    eventId,
    claim,
    event,
    attempts,
    keyed,
    deferredSince,
    payload,
    arrivedAt: 0,
    attempt: undefined,
    suspect: false,
    slot: -1,
  };
}

export function endingOf(
  { handler, eventId, claim, keyed }: ClaimedJob,
  outcome: JobResult['outcome'],
  ms?: number,
): JobResult {
  return { handler, eventId, claim, outcome, keyed, ms };
}
