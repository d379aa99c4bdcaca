import * as z from 'zod';
import { count, flag, text, time } from './fields.js';

export const HandlerStatus = z.object({
  name: text,
  types: z.array(text),
  replayable: flag,
  processes: count,
  paused: flag,
  pausedUntil: time.nullable().describe('Set when the handler paused itself.'),
  rateLimit: z.object({ max: count, perMs: count }).nullable(),
  rateLimited: flag,
  scheduled: count,
  nextScheduledAt: time.nullable(),
  pending: count,
  running: count,
  dead: count,
  oldestDeadAt: time.nullable(),
  unserved: count.describe('Pending and running jobs that no running process subscribes to.'),
  deadlockedAt: time.nullable().describe('When a call last failed with a deadlock, if that was in the last hour.'),
  oldestPendingAt: time.nullable(),
});

export const SourceStatus = z.object({
  name: text,
  off: flag.describe('The source has no signing key in this process.'),
  lastAcceptedAt: time.nullable(),
  held: count,
  oldestHeldAt: time.nullable(),
  accepted: count.describe('In the last 24 hours.'),
  refusals: z.record(text, count).describe('By code, in the last 24 hours.'),
});

export const SourceHealth = z.object({
  name: text,
  refusing: z.object({ since: time, lastAt: time, reason: text, count }).nullable(),
  unverified: z.object({
    count,
    bytes: count,
    oldestAt: time.nullable(),
    firstExpiresAt: time.nullable(),
    dropped: count,
  }),
  silence: z.object({ quietSince: time, maxSeconds: count, exceeded: flag }).nullable(),
});

export const Status = z.object({
  handlers: z.array(HandlerStatus),
  sources: z.array(SourceStatus),
  intake: z.object({
    sources: z.array(SourceHealth),
    wrongPaths: z.array(z.object({ path: text, count, lastAt: time })),
  }),
  awaitingHandlersSince: time
    .nullable()
    .describe('When this receiver started, if it answers 503 because no process has ever registered a handler.'),
});
