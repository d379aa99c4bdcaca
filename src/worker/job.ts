import type { Indexed } from '../runtime/indexed-set.js';
import type { StoredEvent } from '../store/events/stored-event.js';
import type { Completion } from '../store/jobs/finish.js';
import type { JobHistory, Lease } from '../store/jobs/queue.js';

/** How the worker's loops reach into an attempt. */
export interface RunningAttempt {
  readonly jobs: Job[];
  /** When the query whose answer it awaits was sent, on the clock of `performance.now()`. */
  readonly querySentAt: number | undefined;
  /** Ends it without spending it. */
  requeue(): void;
  /** `certain`: the database says that another holds one of its jobs, rather than not answering. */
  lose(certain: boolean): void;
  /** Ends it because its query will never be answered. */
  cutOff(): void;
}

/** A job that this process holds. */
export interface Job extends Lease, Indexed {
  event: StoredEvent;
  history: JobHistory;
  /** Already parsed by intake, for one job of the event to take. */
  payload: unknown;
  /** When it reached this process, or room was offered for it, on the clock of `performance.now()`. */
  leasedSince: number;
  attempt: RunningAttempt | undefined;
  /** It was lost in crashes, and has not been cleared by running to an end. */
  suspect: boolean;
}

// Every field is written out, so that all jobs have one shape in V8.
export function toJob(handler: string, claim: string, event: StoredEvent, history: JobHistory, payload?: unknown): Job {
  return {
    handler,
    eventId: event.id,
    claim,
    event,
    history,
    payload,
    leasedSince: 0,
    attempt: undefined,
    suspect: false,
    slot: -1,
  };
}

export const completionOf = ({ handler, eventId, claim, history }: Job, ms: number): Completion => ({
  handler,
  eventId,
  claim,
  hasSerialKey: history.hasSerialKey,
  ms: Math.round(ms),
});
