import * as z from 'zod';
import { HANDLER_STATES } from '../../store/reports/status.js';
import { count, flag, text, time } from './fields.js';

const RateLimit = z.object({ max: count, perMs: count });

export const HandlerStatus = z.object({
  name: text,
  state: z.enum(HANDLER_STATES).describe('If several states apply, the first in this list.'),
  failingSince: time.nullable().describe('Set from when three attempts in a row have failed, until one succeeds.'),
  types: z.array(text),
  replayable: flag,
  processes: count,
  paused: flag,
  pausedAt: time.nullable(),
  pausedBy: text.nullable().describe('The operator who paused the handler.'),
  pausedItself: flag,
  pausedUntil: time.nullable().describe('Set when the handler paused itself with `RetryLater`.'),
  rateLimit: RateLimit.nullable(),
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
  behindSince: time.nullable().describe("As `oldestPendingAt`, without the wait for a partition's limits."),
  cron: z.object({ expression: text, timeZone: text, nextAt: time.nullable(), lastTickAt: time.nullable() }).nullable(),
  partition: z
    .object({
      concurrency: count.nullable(),
      rateLimit: RateLimit.nullable(),
      waiting: count.describe('How many partitions have jobs that wait for their turn.'),
      rateLimited: count.describe("How many of those wait for the partition's rate limit."),
    })
    .nullable(),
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
  refusing: z
    .object({
      since: time,
      lastAt: time,
      reason: text.describe("The last refusal's code."),
      mainReason: text.describe('The most common code.'),
      count,
    })
    .nullable(),
  unverified: z.object({
    count,
    bytes: count,
    oldestAt: time.nullable(),
    firstExpiresAt: time.nullable(),
    dropped: count,
  }),
  silence: z.object({ quietSince: time, maxSeconds: count, exceeded: flag }).nullable(),
});

export const Concern = z.object({
  kind: z.enum([
    'refusing',
    'lost',
    'silent',
    'unverified',
    'held',
    'wrong_path',
    'no_worker',
    'failing',
    'dead',
    'unserved',
    'paused',
    'late',
    'deadlock',
    'timed_out',
    'unhandled',
    'spared',
  ]),
  level: z
    .enum(['problem', 'warning'])
    .describe('With a problem, work is being lost, or stops until an operator acts.'),
  handler: text.optional(),
  source: text.optional(),
  type: text.optional().describe('An event type.'),
  since: time.nullable(),
  text: text.describe('What is wrong, and since when.'),
  fix: text,
  command: text.optional().describe('The command for the first step of the fix.'),
});

export const Status = z.object({
  attention: z.array(Concern).describe('What needs attention, with problems first.'),
  handlers: z.array(HandlerStatus),
  sources: z.array(SourceStatus),
  intake: z.object({
    sources: z.array(SourceHealth),
    wrongPaths: z.array(z.object({ path: text, count, lastAt: time })),
  }),
  retention: z
    .object({
      days: z.number(),
      sparedBodies: count.describe('Bodies that are older than `days`, and that retention keeps for dead jobs.'),
      truncated: flag.describe("The dead jobs' groups have too many parts to count, so more bodies may be spared."),
      oldestSparedAt: time.nullable().describe('When the oldest of those bodies arrived.'),
    })
    .nullable()
    .describe('Null if the process that answers has no `RETENTION_DAYS`.'),
  awaitingHandlersSince: time
    .nullable()
    .describe('When this receiver started, if it answers 503 because no process has ever registered a handler.'),
});
