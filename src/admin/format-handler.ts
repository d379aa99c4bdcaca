// How `status` and the Overview describe a handler.
import type { HandlerSummary } from './attention/findings.js';
import { formatAge, formatCount, formatTime, plural } from './format.js';
import type { Sent } from './sent.js';

type Handler = HandlerSummary | Sent<HandlerSummary>;

const formatRate = ({ max, perMs }: { max: number; perMs: number }) =>
  `${formatCount(max)} per ${formatCount(perMs / 1000)} s`;

export function describeState({ state, pausedUntil, rateLimit }: Handler): string {
  if (state === 'paused' && pausedUntil) return `paused, resumes ${formatAge(pausedUntil)}`;
  return state === 'rate limited' && rateLimit ? `waits for its rate limit (${formatRate(rateLimit)})` : state;
}

export function describeCron({ cron, state }: Handler): string | undefined {
  if (!cron) return undefined;
  const { expression, timeZone, nextAt } = cron;
  const rule = `Runs at "${expression}" (${timeZone}).`;
  if (state === 'paused' || state === 'not running') return `${rule} It gets no tick while it is ${state}.`;
  return nextAt ? `${rule} The next tick is ${formatAge(nextAt)}, at ${formatTime(nextAt)}.` : rule;
}

export function describePartitions({ partition }: Handler): string | undefined {
  if (!partition) return undefined;
  const { concurrency, rateLimit, waiting, rateLimited } = partition;
  const limits = [concurrency && `${formatCount(concurrency)} at once`, rateLimit && formatRate(rateLimit)].filter(
    Boolean,
  );
  const rule =
    limits.length > 0 ? `Each partition runs at most ${limits.join(' and ')}.` : 'Its partitions take turns.';
  const limited = rateLimited > 0 ? `, and ${formatCount(rateLimited)} of them at the rate limit` : '';
  return waiting > 0 ? `${rule} It has ${plural(waiting, 'partition')} with waiting jobs${limited}.` : rule;
}
