import type { HandlerStatus } from '../store/reports/status.js';
import { formatAge, formatCount } from './format.js';
import type { Sent } from './sent.js';

/** A handler's state in words, for `status` and the Overview. */
export function describeState({ state, pausedUntil, rateLimit }: HandlerStatus | Sent<HandlerStatus>): string {
  if (state === 'paused' && pausedUntil) return `paused, resumes ${formatAge(pausedUntil)}`;
  if (state === 'rate limited' && rateLimit)
    return `waits for its rate limit (${formatCount(rateLimit.max)} per ${formatCount(rateLimit.perMs / 1000)} s)`;
  return state;
}
