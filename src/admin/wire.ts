// What the admin API sends, and so all that its clients may rely on. The OpenAPI description is made from these schemas.
import * as z from 'zod';
import { JOB_STATES } from '../store/jobs/states.js';

const text = z.string();
const count = z.number();
const flag = z.boolean();
const time = z.date();
const id = text.describe('An id. It is too large for a JSON number.');
const headers = z.record(text, text.optional()).describe('Only the headers that the source lists.');
const query = z
  .record(text, z.union([text, z.array(text)]).optional())
  .describe("The URL's query, if the signature covers it.");
const nextCursor = text.nullable().describe('Send the same request with this as `cursor` to go on. Null at the end.');

const pageOf = <Item extends z.ZodType>(item: Item) =>
  z.object({
    items: z.array(item),
    nextCursor,
    searchedBackTo: time.optional().describe('Set when a search ran out of time. Older events have not been read.'),
  });

export const Job = z.object({
  eventId: id,
  handler: text,
  type: text,
  state: z.enum(JOB_STATES),
  attempts: count,
  replayable: flag,
  erased: flag.describe('The event has no body any more.'),
  dueAt: time.nullable(),
  finishedAt: time.nullable(),
  error: text.nullable().describe('The class, code and place of the last error.'),
  message: text.nullable(),
});

export const Event = z.object({
  id,
  source: text,
  type: text,
  dedupeKey: text,
  receivedAt: time,
  size: count,
  erasedBy: z.enum(['retention', 'operator']).nullable(),
  parentId: id.nullable().describe('The event that caused this event.'),
  notBefore: time.nullable().describe("When a timer's jobs are first due."),
  jobs: z.array(Job),
});

export const Attempt = z.object({
  handler: text,
  attempt: count,
  outcome: text,
  finishedAt: time,
  durationMs: count.nullable(),
  error: text.nullable(),
  message: text.nullable(),
  frames: z.array(text),
});

export const Issue = z.object({ path: text, message: text });

export const Held = z.object({
  id,
  source: text,
  reason: z.enum(['invalid', 'conflict']),
  state: z.enum(['held', 'dismissed', 'released', 'erased']),
  receivedAt: time,
  size: count,
  issues: z.array(Issue),
  headers,
  query,
  originalId: id.nullable().describe('For a conflict, the event that has the same dedupe key.'),
  releasedAs: id.nullable(),
  parentId: id.nullable(),
  changedAt: time.nullable().describe('When the delivery was dismissed, or found to be a conflict.'),
});

export const Action = z.object({
  id,
  at: time,
  actor: text,
  action: text,
  handler: text.nullable(),
  filter: z.record(text, text),
  reason: text.nullable(),
  count,
  finished: flag,
});

export const Group = z.object({
  key: text,
  source: text,
  kind: text,
  groupId: text,
  total: count,
  received: count,
  state: z.enum(['waiting', 'complete', 'incomplete', 'erased']),
  lastPartAt: time,
  eventId: id.nullable().describe("The group's latest `inbox:group.*` event."),
  missing: z.array(count).describe('The lowest 100 indexes that have not come.'),
  held: z.array(z.object({ index: count, heldId: id })),
  cursor: text.optional(),
});

export const GroupDetail = Group.extend({
  parts: pageOf(Event.extend({ index: count, eventId: id.optional(), otherIds: z.array(id) })),
  announcements: z.array(Event).describe("The group's `inbox:group.*` events, newest first."),
});

export const EventDetail = Event.extend({
  headers,
  query,
  attempts: z.array(Attempt),
  groups: z.array(Group),
  conflictIds: z.array(id),
  childIds: z.array(id).describe('The first 20 events that its jobs emitted.'),
  childCount: count,
  actions: z.array(Action.extend({ subjectId: id.optional() })),
  subject: z
    .object({ kind: z.enum(['group', 'event', 'held']), id: text })
    .nullable()
    .describe('What an `inbox:` event is about.'),
});

export const DeadGroup = z.object({
  handler: text,
  error: text,
  message: text,
  messageHash: text.describe('With `handler` and `error`, the filter that selects these jobs.'),
  count,
  latestEventId: id,
  lastDiedAt: time,
});

export const EventPage = pageOf(Event);
export const JobPage = pageOf(Job);
export const HeldPage = pageOf(Held);
export const ActionPage = pageOf(Action);
export const GroupPage = pageOf(Group);
export const DeadGroupPage = pageOf(DeadGroup);

export const Link = z
  .object({ by: z.enum(['match', 'ref', 'emitted', 'parent', 'conflict', 'released', 'held', 'group', 'about']), text })
  .describe("Why a delivery is in a timeline. `text` is a name as it was sent, a group's id, or another event's id.");

export const Timeline = z.object({
  text,
  items: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('event'), at: time, event: Event, link: Link }),
      z.object({ kind: z.literal('held'), at: time, held: Held, link: Link }),
      z.object({ kind: z.literal('action'), at: time, action: Action, subjectIds: z.array(id) }),
    ]),
  ),
  truncated: flag.describe('There are more than the 200 deliveries that a timeline holds.'),
  groups: z.array(Group),
  shared: z.array(text).describe("Ids that these deliveries share with other documents, such as a run's."),
  unindexed: z.object({ before: time.nullable(), recent: count }).nullable().describe('What `find` cannot see yet.'),
});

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

export const Release = z.union([
  z.object({ status: z.enum(['accepted', 'duplicate', 'conflict']), eventId: id }),
  z.object({ status: z.literal('held'), issues: z.array(Issue) }),
]);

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
        'The jobs by handler. `waits` says why they would not run now. For an erasure, these are the jobs that `force` ends, and `timers` of them wait for their time.',
      ),
    errors: z.array(z.object({ error: text, count })).describe("In a dry run, the jobs' last errors."),
    releases: z
      .array(z.object({ id, status: z.enum(['accepted', 'duplicate', 'conflict']), eventId: id }))
      .describe(
        'For a release, the first 100 deliveries that were valid, each with the event that has its dedupe key.',
      ),
    conflicts: count.describe('Released conflicts. Each runs its handlers a second time.'),
    emitted: count.describe('Events that were erased because they came from an erased event.'),
    spared: count.describe(
      'Emitted events that an erasure kept, because their siblings hold its text and they do not.',
    ),
    shared: count.describe('Erased deliveries that name several documents, and that lose all they emitted.'),
    orphaned: count.describe(
      'Unfinished events that an erasure could not search through their parent, whose body retention removed.',
    ),
    interrupted: count.describe('Replayed jobs that had been cancelled during their call.'),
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

export const Failure = z.object({
  error: z.object({
    code: text,
    message: text,
    field: text.optional().describe('The filter or field that is at fault.'),
    changed: z.enum(['no', 'unknown']).optional().describe('For a change that failed, whether it may have been made.'),
  }),
});
