import type { CheckedHandler } from '../handlers/check.js';
import { isPermanent, isRetryLater } from '../handlers/errors.js';
import type { ClaimedJob, JobResult } from '../store/jobs/queue.js';
import { type ErrorReport, summaryOf } from '../telemetry/describe-error.js';

const FIRST_DELAY_MS = 3_000;
const LONGEST_DEFAULT_DELAY_MS = 8 * 3_600_000;
const WEEK_MS = 7 * 24 * 3_600_000;
const YEAR_MS = 52 * WEEK_MS;

export function defaultRetryDelayMs(attempt: number): number {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (attempt - 1), LONGEST_DEFAULT_DELAY_MS);
  // Jitter keeps jobs that failed together from coming back together.
  return Math.round(delay * (0.8 + 0.4 * Math.random()));
}

function retryDelayMs({ code }: CheckedHandler, attempt: number, warn: (message: string) => void): number {
  if (!code.retryDelayMs) return defaultRetryDelayMs(attempt);
  try {
    const delay = code.retryDelayMs(attempt);
    if (Number.isFinite(delay) && delay >= 0) return Math.min(delay, YEAR_MS);
    warn('retryDelayMs did not return a number of 0 or more, so the default delay is used');
  } catch {
    warn('retryDelayMs threw, so the default delay is used');
  }
  return defaultRetryDelayMs(attempt);
}

/** Decides what becomes of a job whose attempt threw. */
export function verdictOn(
  thrown: unknown,
  handler: CheckedHandler,
  job: ClaimedJob,
  warn: (message: string) => void,
): Pick<JobResult, 'outcome' | 'delayMs' | 'pauseHandler'> {
  const attempt = job.attempts + 1;
  const deferredMs = job.deferredSince ? Date.now() - job.deferredSince.getTime() : 0;
  const pauseHandler = isRetryLater(thrown) && Boolean(thrown.pauseHandler);
  if (isRetryLater(thrown) && deferredMs < WEEK_MS) {
    const delayMs = Math.min(Math.max(thrown.delayMs, 0), WEEK_MS);
    return { outcome: 'deferred', delayMs, pauseHandler };
  }
  if (isPermanent(thrown) || attempt >= handler.maxAttempts) return { outcome: 'dead' };
  return { outcome: 'failed', delayMs: retryDelayMs(handler, attempt, warn), pauseHandler };
}

export function errorFields(report: ErrorReport): Pick<JobResult, 'errorName' | 'error' | 'message' | 'frames'> {
  return { errorName: report.name, error: summaryOf(report), message: report.message, frames: report.frames };
}
