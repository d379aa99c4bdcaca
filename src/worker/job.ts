import type { Indexed } from '../runtime/indexed-set.js';
import type { StoredEvent } from '../store/events/stored-event.js';
import type { Completion } from '../store/jobs/finish.js';
import type { JobHistory, Lease } from '../store/jobs/queue.js';

/** How the worker's loops reach into an attempt. */
export interface RunningAttempt {
  readonly jobs: Job[];
  /** When the query whose answer it awaits was sent, on the clock of `performance.now()`. */
  readonly querySentAt: number | undefined;
  /** Ends the attempt and requeues its jobs. That does not count as an attempt. */
  requeue(): void;
  /** Ends the attempt because its lease is gone. `certain` is false if the database did not answer the renewal. */
  lose(certain: boolean): void;
  /** Ends the attempt because its query will never be answered. */
  cutOff(): void;
}

/** A job whose lease this process has. */
export interface Job extends Lease, Indexed {
  event: StoredEvent;
  history: JobHistory;
  /** The payload as intake parsed it. Only one job of an event gets it, since a handler may change it. */
  payload: unknown;
  /**
   * When the job reached this process, by `performance.now()`. For a job claimed at insert: when that commit was sent.
   */
  leasedSince: number;
  attempt: RunningAttempt | undefined;
  hasStarted: boolean;
  /** The job was lost in several crashes, and has not run to an end since. */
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
    hasStarted: false,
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
