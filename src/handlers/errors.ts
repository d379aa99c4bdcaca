// Registered symbols are shared by every copy of this package in a process, which classes are not.
const PERMANENT = Symbol.for('webhook-inbox.PermanentError');
const RETRY_LATER = Symbol.for('webhook-inbox.RetryLater');

function has(thrown: unknown, mark: symbol): boolean {
  try {
    return mark in (thrown as object);
  } catch {
    return false; // A handler can throw anything, such as null or a revoked proxy.
  }
}

/**
 * Throw it to mark the job dead now, with no more retries. An operator can replay the job later.
 *
 * @example
 * throw new PermanentError('The invoice has no vendor.');
 */
export class PermanentError extends Error {
  override name = 'PermanentError';
  /** Whether the handler is paused too. */
  readonly pauseHandler: boolean;

  /** With `pauseHandler: true`, the handler's other jobs wait until an operator resumes it. The default is `false`. */
  constructor(message?: string, options?: ErrorOptions & { pauseHandler?: boolean }) {
    super(message, options);
    this.pauseHandler = options?.pauseHandler ?? false;
    Object.defineProperty(this, PERMANENT, { value: true });
  }
}

/** The options of `RetryLater`. */
export interface RetryLaterOptions {
  /** How long the job waits, up to a week. */
  delayMs: number;
  /** With `true`, all of the handler's jobs wait for that time, on every replica. The default is `false`. */
  pauseHandler?: boolean;
  /** What operators see with the job. The default names the delay. It is not stored for a batch of several jobs. */
  message?: string;
}

/**
 * Throw it to run the job again later. That does not count as an attempt, unless the job has been deferred for a week.
 *
 * @example
 * if (response.status === 429) throw new RetryLater({ delayMs: 60_000, pauseHandler: true });
 */
export class RetryLater extends Error {
  override name = 'RetryLater';
  /** How long the job waits. */
  readonly delayMs: number;
  /** Whether the handler's other jobs wait too. */
  readonly pauseHandler: boolean;

  constructor({ delayMs, pauseHandler = false, message }: RetryLaterOptions) {
    super(message ?? `Asked to be run again in ${delayMs} ms.`);
    if (typeof delayMs !== 'number' || Number.isNaN(delayMs))
      throw new TypeError('RetryLater needs a number as delayMs.');
    this.delayMs = delayMs;
    this.pauseHandler = pauseHandler;
    Object.defineProperty(this, RETRY_LATER, { value: true });
  }
}

export const isPermanent = (error: unknown): error is PermanentError => has(error, PERMANENT);
export const isRetryLater = (error: unknown): error is RetryLater => has(error, RETRY_LATER);
