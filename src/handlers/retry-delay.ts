import type { HandlerOptions } from './define.js';

const FIRST_DELAY_MS = 3_000;
const LONGEST_DEFAULT_DELAY_MS = 8 * 3_600_000;
const YEAR_MS = 364 * 24 * 3_600_000;

export function defaultRetryDelayMs(attempt: number): number {
  const delay = Math.min(FIRST_DELAY_MS * 2 ** (attempt - 1), LONGEST_DEFAULT_DELAY_MS);
  // Jitter keeps jobs that failed together from coming back together.
  return Math.round(delay * (0.8 + 0.4 * Math.random()));
}

export function retryDelayMs(
  code: Pick<HandlerOptions, 'retryDelayMs'>,
  attempt: number,
  warn: (message: string) => void,
): number {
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
