import type { Bagged } from '../bag.js';
import type { ClaimedJob, Ending } from '../store/jobs.js';
import type { Attempt } from './attempt.js';

/** A job that this process holds. */
export interface Job extends ClaimedJob, Bagged {
  /** Already parsed by intake, for one job of the event to take. */
  payload: unknown;
  /** When it reached this process, on the clock of `performance.now()`. */
  arrivedAt: number;
  attempt: Attempt | undefined;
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
  outcome: Ending['outcome'],
  ms?: number,
): Ending {
  return { handler, eventId, claim, outcome, keyed, ms };
}
