import * as z from 'zod';
import { msUntil, retryAfterMs } from '../../runtime/retry-after.js';

const DAY_MS = 24 * 3_600_000;

const details = z.object({
  code: z.string().optional().catch(undefined),
  message: z.string().optional().catch(undefined),
  retryable: z.boolean().optional().catch(undefined),
});
const errorBody = z.union([z.object({ error: details }).transform(({ error }) => error), details]);

/**
 * `X-RateLimit-Reset` is Unix seconds or a date. Quotas are reset daily, so a wait of over a day must be a misreading.
 */
function quotaResetMs(headers: Headers): number | undefined {
  const value = headers.get('x-ratelimit-reset') ?? '';
  const wait = /^\d+(\.\d+)?$/.test(value) ? Math.max(Number(value) * 1000 - Date.now(), 0) : msUntil(value);
  return wait && Math.min(wait, DAY_MS);
}

/** An answer of Talonic's API that is not a 2xx. */
export class TalonicError extends Error {
  override name = 'TalonicError';
  readonly status: number;
  /** Talonic's own error code, such as `LLM_TIMEOUT`. */
  readonly code: string | undefined;
  /** Talonic's `retryable` field. Without that field, it is true for a 429 or a 5xx. */
  readonly retryable: boolean;
  /** How long Talonic asks callers to wait, if it does. */
  readonly waitMs: number | undefined;

  constructor({ status, headers }: Response, body: unknown) {
    const { code, message, retryable } = errorBody.safeParse(body).data ?? {};
    super(`Talonic answered ${status}${code ? ` ${code}` : ''}${message ? `: ${message}` : '.'}`);
    this.status = status;
    this.code = code;
    this.retryable = retryable ?? (status === 429 || status >= 500);
    // The quota's headers may come with any answer, but they mean a wait only with a 429.
    this.waitMs = retryAfterMs(headers) ?? (status === 429 ? quotaResetMs(headers) : undefined);
  }
}
