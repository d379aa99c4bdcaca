import * as z from 'zod';
import { forReaders, quoting } from '../marks.js';
import { count, flag, Issue, id, nextCursor, pageOf, text, time } from './fields.js';

export const Action = z.object({
  id,
  at: time,
  actor: text,
  action: text,
  handler: text.nullable(),
  filter: z.record(text, text),
  reason: forReaders(text),
  count,
  jobs: z.record(text, count).describe('How many jobs of each handler the action changed.'),
  emitted: count.describe('For an erasure, the emitted events that were erased too.'),
  finished: flag,
  read: z
    .object({
      shown: z.array(text).describe('The names of the fields that were shown, or `search`.'),
      subjectIds: z.array(id).describe('The first 100 of the `count` events and held deliveries.'),
    })
    .optional()
    .describe('Only for the action `read`.'),
});

export const ActionPage = pageOf(Action);

export const DeadGroup = z.object({
  handler: text,
  error: text,
  message: quoting(text),
  messageHash: forReaders(text.describe('With `handler` and `error`, the filter that selects these jobs.')),
  count,
  latestEventId: id,
  latestEventKey: text.nullable().describe('If that event was emitted, its key.'),
  lastDiedAt: time,
});

export const DeadGroupPage = pageOf(DeadGroup);

export const Release = z.union([
  z.object({ status: z.enum(['accepted', 'duplicate', 'conflict']), eventId: id }),
  z.object({ status: z.literal('held'), issues: quoting(z.array(Issue)) }),
]);

const otherSpellings = count.describe(
  'Rows that are not taken, because they hold `containing` only in another case or with other accents.',
);

export const Step = z
  .object({
    count: count.describe('The jobs, deliveries or bodies that were changed.'),
    actionId: text.describe("Send a dry run's `actionId` with the real request, so that it acts once."),
    seenAt: text.describe("Send a dry run's `seenAt` with the real request, so that it acts only on what was counted."),
    handlers: z
      .array(
        z.object({ name: text, count, waits: z.enum(['paused', 'not running']).nullable(), timers: count.optional() }),
      )
      .describe(
        'The jobs by handler. `waits` says why they would not run now. For an erasure, these are the jobs that `force` ends. `timers` counts the jobs that wait for a timer. An erasure has it, and so does a dry run of `retry` or `cancel`.',
      ),
    errors: z.array(z.object({ error: text, count })).describe("In a dry run, the jobs' last errors."),
    releases: z
      .array(z.object({ id, status: z.enum(['accepted', 'duplicate', 'conflict']), eventId: id }))
      .describe(
        'For a release, the first 100 deliveries that were valid, each with the event that has its dedupe key.',
      ),
    conflicts: count.describe('Released conflicts. Each runs its handlers a second time.'),
    duplicates: count.describe('Released deliveries that repeat an event. They run no handler.'),
    emitted: count.describe('Events that were erased because they came from an erased event.'),
    spared: count.describe(
      'Emitted events that an erasure kept, because their siblings hold its text and they do not.',
    ),
    shared: count.describe('Erased deliveries that name several documents, and that lose all they emitted.'),
    orphaned: count.describe(
      'Unfinished events that an erasure could not search through their parent, whose body retention removed.',
    ),
    interrupted: count.describe('Replayed jobs that had been cancelled during their call.'),
    otherSpellings,
    leftCount: count.describe('What matched, but was left as it is.'),
    left: z
      .array(z.object({ id, code: text, why: text }))
      .describe('The first 100 of `leftCount`. `force` overrides the codes `not_replayable` and `unfinished`.'),
    sealed: z
      .object({ count, lastExpiresAt: text })
      .optional()
      .describe('The unverified deliveries that an erasure could not search.'),
    nextCursor,
  })
  .describe('What one step of a bulk action did, or in a dry run would do. Add the steps up.');

export const ExportCount = z.object({
  count: count.describe('The lines that the export would have.'),
  held: count.describe('How many of them are held deliveries.'),
  system: count.describe('How many of them are `inbox:` events.'),
  otherSpellings,
  seenAt: time.describe('Send this with the export, so that it takes only what was counted.'),
});

export const Pause = z.object({ handler: text, paused: flag });

export const Forgotten = z.object({ handler: text, cancelled: count });

export const CatchUpStep = z.object({
  since: time.describe('Send this with later steps. It is later than you asked if `shortened` is true.'),
  until: time.optional(),
  shortened: flag,
  checked: count.describe('How many events the sender listed.'),
  count: count.describe('How many events were made.'),
  skipped: count.describe('How many events never came because the sender would not send them to this source.'),
  held: count,
  nextCursor,
  interrupted: z
    .object({ message: text, retryable: flag, waitMs: count.optional() })
    .nullable()
    .describe("Why the sender's list could not be read to its end."),
});

export const Receipt = z.object({
  status: z.enum(['accepted', 'duplicate', 'held']),
  eventId: id.optional(),
  heldId: id.optional().describe('Set when the key was used before with another payload, and this payload is held.'),
});

export const Scheduled = z.object({
  eventId: id.nullable().describe('Null if a request with this `callId` was made before.'),
  replaced: flag.describe('An earlier timer with this type and key was not yet due. That timer never runs.'),
});

export const Unscheduled = z.object({
  removed: flag.describe('False if there is no such timer, or if it is already due.'),
});

export const Failure = z.object({
  error: z.object({
    code: text,
    message: text,
    field: text.optional().describe('The filter or field that is at fault.'),
    changed: z.enum(['no', 'unknown']).optional().describe('For a change that failed, whether it may have been made.'),
  }),
});
