import type { HandlerContext } from '../../handlers/define.js';
import { PermanentError, RetryLater } from '../../handlers/errors.js';
import { type TalonicAccess, TalonicApi } from '../../sources/talonic/api.js';
import { TalonicError } from '../../sources/talonic/api-error.js';
import { politeWaitMs, required, withCode } from '../recipe.js';

// Each call counts against a daily quota that may be only 500.
const ACCOUNT_WAIT_MS = 15 * 60_000;

const REFUSED_KEY = 'Talonic refused the API key. Correct it, restart, and resume this handler. Its jobs wait.';
const ACCOUNT_PROBLEMS = new Map([
  [401, REFUSED_KEY],
  [402, 'The Talonic account has no credits. Add some, and resume this handler. Its jobs wait.'],
  [403, REFUSED_KEY],
]);

export function apiFor(recipeName: string, { apiKey, baseUrl }: TalonicAccess): TalonicApi {
  return new TalonicApi(
    { apiKey: required(recipeName, 'apiKey', apiKey), baseUrl },
    { apiKey: `The apiKey of ${recipeName}`, baseUrl: `The baseUrl of ${recipeName}` },
  );
}

/** Whether Talonic turned the call away before doing any work. */
export const isTurnedAway = ({ status }: TalonicError): boolean =>
  [400, 404, 429].includes(status) || ACCOUNT_PROBLEMS.has(status);

function outcomeOf(error: TalonicError, log: HandlerContext['log']): Error {
  const { status, message, retryable, waitMs } = error;
  const problem = ACCOUNT_PROBLEMS.get(status);
  if (problem) {
    log.error({ status }, problem);
    return new RetryLater({ delayMs: ACCOUNT_WAIT_MS, pauseHandler: true, message: `${problem}\n${message}` });
  }
  // A used-up quota is not this job's fault, and it will be reset. So the job waits, even if `retryable` is false.
  if (status === 429) return new RetryLater({ delayMs: politeWaitMs(waitMs), pauseHandler: true, message });
  if (!retryable) return new PermanentError(message);
  return waitMs === undefined ? error : new RetryLater({ delayMs: politeWaitMs(waitMs), message });
}

/** The error that a job should throw for a failed call. It makes the job wait, retry or fail permanently. */
export function jobErrorFor(error: unknown, log: HandlerContext['log']): unknown {
  return error instanceof TalonicError ? withCode(outcomeOf(error, log), error.code ?? `HTTP_${error.status}`) : error;
}
