import * as z from 'zod';
import { JOB_STATES } from '../../store/jobs/states.js';
import { EVENT_STATES } from '../../store/reports/descendants.js';
import { ERASERS } from '../../store/reports/records.js';
import { WAIT_REASONS } from '../../store/reports/waits.js';
import { quoting } from '../marks.js';
import { Action } from './actions.js';
import { count, flag, headers, Issue, id, pageOf, query, text, time } from './fields.js';

const emittedKey = text
  .nullable()
  .describe("For an emitted event, the key that it was emitted with. For a join's own event, the join's id.");

export const Job = z.object({
  eventId: id,
  eventKey: emittedKey,
  handler: text,
  type: text,
  state: z.enum(JOB_STATES),
  attempts: count,
  replayable: flag,
  erased: flag.describe('The event has no body any more.'),
  dueAt: time.nullable(),
  wait: z
    .object({ reason: z.enum(WAIT_REASONS), aheadId: id.nullable().describe('The event whose job must end first.') })
    .nullable()
    .describe('Why the job has not started. Null if it only waits for its turn.'),
  finishedAt: time.nullable(),
  error: text.nullable().describe('The class, code and place of the last error.'),
  message: quoting(text),
});

export const Event = z.object({
  id,
  source: text,
  type: text,
  dedupeKey: text,
  key: emittedKey,
  receivedAt: time,
  size: count,
  erasedBy: z
    .enum(ERASERS)
    .nullable()
    .describe('Who removed the body. `schedule` replaced this timer, and `unschedule` called it off.'),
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
  message: quoting(text),
  frames: quoting(z.array(text)),
  log: quoting(text.describe('The last JSON lines that a failed attempt wrote to `ctx.log`.')),
});

export const Held = z.object({
  id,
  source: text,
  reason: z.enum(['invalid', 'conflict']),
  state: z.enum(['held', 'dismissed', 'released', 'erased']),
  receivedAt: time,
  size: count,
  issues: quoting(z.array(Issue)),
  headers,
  query,
  originalId: id.nullable().describe('For a conflict, the event that has the same dedupe key.'),
  key: text.nullable().describe('For an emitted conflict, the key that it was emitted with.'),
  releasedAs: id.nullable(),
  parentId: id.nullable(),
  changedAt: time.nullable().describe('When the delivery was dismissed, or found to be a conflict.'),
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
  eventId: id.nullable().describe("The group's latest event, such as `inbox:group.complete`."),
  missing: z.array(count).describe('The lowest 100 indexes that have not come.'),
  partNames: z.array(text).nullable().describe('For a join whose `of` is a list: the name of each index.'),
  timesOutAt: time.nullable().describe('For a waiting join that has its own `timeoutMs`.'),
  held: z.array(z.object({ index: count, heldId: id })),
  cursor: text.optional(),
});

export const GroupDetail = Group.extend({
  parts: pageOf(Event.extend({ index: count, eventId: id.optional(), otherIds: z.array(id) })),
  announcements: z.array(Event).describe('The events that the inbox made for the group, newest first.'),
});

const senderOutcome = quoting(text.describe('What the sender says of its own work. It comes from the payload.'));

export const EventDetail = Event.extend({
  senderOutcome,
  descendants: z
    .object({
      total: count,
      truncated: flag.describe('There are more than the 100,000 that are counted.'),
      counts: z.array(z.object({ type: text, state: z.enum(EVENT_STATES), count })),
      first: z.array(Event).describe('The first 20, with failures first.'),
      heldCount: count.describe('Emits that are held as conflicts.'),
      heldIds: z.array(id),
    })
    .describe('The events that this event led to, at any depth. An event has the state of its most urgent job.'),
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
    .describe("What an `inbox:` event or a join's own event is about."),
});

export const EventPage = pageOf(Event);

export const JobPage = pageOf(Job);

export const HeldPage = pageOf(Held);

export const GroupPage = pageOf(Group);

export const Link = z
  .object({ by: z.enum(['match', 'ref', 'emitted', 'parent', 'conflict', 'released', 'held', 'group', 'about']), text })
  .describe("Why a delivery is in a timeline. `text` is a name as it was sent, a group's id, or another event's id.");

export const Timeline = z.object({
  text,
  items: z.array(
    z.discriminatedUnion('kind', [
      z.object({
        kind: z.literal('event'),
        at: time,
        event: Event,
        link: Link,
        senderOutcome,
        leftOut: count.describe(
          'How many of the events that it emitted are left out, because nothing ties them to this document.',
        ),
      }),
      z.object({ kind: z.literal('held'), at: time, held: Held, link: Link }),
      z.object({ kind: z.literal('action'), at: time, action: Action, subjectIds: z.array(id) }),
    ]),
  ),
  truncated: flag.describe('There are more than the 200 deliveries that a timeline holds.'),
  groups: z.array(Group),
  shared: z.array(text).describe("Ids that these deliveries share with other documents, such as a run's."),
  unindexed: z.object({ before: time.nullable(), recent: count }).nullable().describe('What `find` cannot see yet.'),
  unsearched: z
    .object({ unverified: count, erasedBodies: flag, sourcesWithoutRefs: z.array(text) })
    .nullable()
    .describe('Set if nothing was found: what may have arrived although no search finds it.'),
});
