// Every decision on the next state of a job that is not done. SQL only applies what these return.
import { isPermanent, isRetryLater } from '../handlers/errors.js';
import type { JobOutcome } from '../store/jobs/finish.js';
import type { StoredLease } from '../store/jobs/leases.js';
import type { JobHistory } from '../store/jobs/queue.js';

const WEEK_MS = 7 * 24 * 3_600_000;
const POSTPONEMENT_MS = 1_000;
const DEADLOCK_DOUBLING_MS = 30_000;
// A crash ends every job of its process, and does not say which job caused it. A single crash is most likely no job's
// fault. A job that is lost again becomes a suspect, and runs with no other call beside it. A job is marked dead only
// for a crash that happened while it ran alone.
export const CRASHES_UNTIL_SUSPECT = 2;
const CRASHES_UNTIL_DEAD = 4;

type History = Pick<JobHistory, 'attempts' | 'crashes' | 'hasSerialKey' | 'batchLimit'>;

/** A job with a serial key waits for the key again. It gets the key back, unless a replay has queued an older job. */
const waiting = (
  { attempts, crashes, hasSerialKey, batchLimit }: History,
  suspect = false,
): Omit<JobOutcome, 'outcome'> => ({
  state: suspect ? 'suspect' : hasSerialKey ? 'behind' : 'ready',
  attempts,
  crashes,
  batchLimit,
});

/** For a job that cannot go on, such as one whose `serialKey` threw. */
export const outcomeOfDeath = ({ attempts }: Pick<History, 'attempts'>): JobOutcome => ({
  outcome: 'dead',
  state: 'dead',
  attempts: attempts + 1,
  crashes: 0,
  batchLimit: null,
  delayMs: 0,
});

/** For a job that did nothing wrong: it was not started, or was stopped with its process or its batch. */
export const outcomeOfRequeue = (job: History, suspect: boolean): JobOutcome => ({
  outcome: 'requeued',
  ...waiting(job, suspect),
});

/** For a job that this process cannot run now, because no connection is free. */
export const outcomeOfPostponement = (job: History, suspect: boolean): JobOutcome => ({
  ...outcomeOfRequeue(job, suspect),
  delayMs: POSTPONEMENT_MS,
});

export interface FailedCall {
  thrown: unknown;
  /** How many jobs the call had. */
  jobsInCall: number;
  maxAttempts: number;
  retryDelayMs(attempt: number): number;
  /** In milliseconds. */
  now: number;
}

/** For a job whose call threw, timed out or could not commit. */
export function outcomeOfError(job: History & Pick<JobHistory, 'deferredSince'>, failure: FailedCall): JobOutcome {
  const { thrown, jobsInCall, maxAttempts, now } = failure;
  const next = { ...waiting(job), crashes: 0 };
  const deferredSince = job.deferredSince ?? now;
  const pause = isRetryLater(thrown) && thrown.pauseHandler ? ({ pause: 'until due' } as const) : undefined;
  if (isRetryLater(thrown) && now - deferredSince < WEEK_MS) {
    const delayMs = Math.min(Math.max(thrown.delayMs, 0), WEEK_MS);
    return { outcome: 'deferred', ...next, delayMs, deferredSince, ...pause };
  }
  if (jobsInCall > 1) return { outcome: 'split', ...next, batchLimit: Math.ceil(jobsInCall / 2) };

  const attempts = job.attempts + 1;
  if (isPermanent(thrown) && thrown.pauseHandler) return { ...outcomeOfDeath(job), pause: 'until resumed' };
  if (isPermanent(thrown) || attempts >= maxAttempts) return outcomeOfDeath(job);
  // The job's retries run in batches of one, so that they make no other job fail.
  return { outcome: 'failed', ...next, attempts, batchLimit: 1, delayMs: failure.retryDelayMs(attempts), ...pause };
}

/** For a job whose lease ran out. */
export function outcomeOfCrash(job: History & Pick<StoredLease, 'maxAttempts' | 'batchSize' | 'alone'>): JobOutcome {
  const { maxAttempts, batchSize, alone } = job;
  const crashes = job.crashes + 1;
  if (alone && (job.attempts + 1 >= maxAttempts || crashes >= CRASHES_UNTIL_DEAD)) return outcomeOfDeath(job);
  if (batchSize !== null && !alone) {
    // Suspects first run in batches. If such a batch crashes too, each of its jobs runs alone to find the one at fault.
    const batchLimit = crashes > CRASHES_UNTIL_SUSPECT ? 1 : Math.ceil((job.batchLimit ?? batchSize) / 2);
    return { outcome: 'crashed', ...waiting(job, crashes >= CRASHES_UNTIL_SUSPECT), crashes, batchLimit };
  }
  const attempts = job.attempts + 1;
  const suspect = crashes >= CRASHES_UNTIL_SUSPECT || attempts + 1 >= maxAttempts;
  return { outcome: 'crashed', ...waiting(job, suspect), attempts, crashes };
}

/**
 * How many batches of a handler may run at once in this process, `sinceMs` after one of them failed with a deadlock.
 * Batches that update the same rows in different orders deadlock again and again, and each deadlock takes Postgres a
 * second to notice. So the batches then run one at a time, and the limit doubles while no deadlock follows.
 */
export const concurrencyAfterDeadlock = (concurrency: number, sinceMs: number): number =>
  Math.min(concurrency, 2 ** Math.floor(sinceMs / DEADLOCK_DOUBLING_MS));

/**
 * The size of a handler's next batches in this process, after a call of `jobsInCall` jobs. While every call fails, the
 * size falls to one. So an outage costs about one call for each job, and not the repeated splitting of every batch.
 */
export function nextBatchSize(current: number, batchSize: number, jobsInCall: number, failed: boolean): number {
  return failed ? Math.ceil(Math.min(current, jobsInCall) / 2) : Math.min(batchSize, current * 2);
}
