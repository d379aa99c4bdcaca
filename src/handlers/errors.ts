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

/** Throw it to kill the job now. */
export class PermanentError extends Error {
  override name = 'PermanentError';
  readonly pauseHandler: boolean;

  /** With `pauseHandler`, the handler's other jobs wait until an operator resumes it. */
  constructor(message?: string, options?: ErrorOptions & { pauseHandler?: boolean }) {
    super(message, options);
    this.pauseHandler = options?.pauseHandler ?? false;
    Object.defineProperty(this, PERMANENT, { value: true });
  }
}

export interface RetryLaterOptions {
  delayMs: number;
  /** Makes all of the handler's jobs wait, on every replica. */
  pauseHandler?: boolean;
  /** Shown to operators. */
  message?: string;
}

/** Throw it to run the job again later without spending an attempt. */
export class RetryLater extends Error {
  override name = 'RetryLater';
  readonly delayMs: number;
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
