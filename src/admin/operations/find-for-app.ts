import * as z from 'zod';
import { UserError } from '../../runtime/user-error.js';
import { Action } from '../wire/actions.js';
import * as wire from '../wire/events.js';
import { id, time } from '../wire/fields.js';
import type { Admin } from './context.js';
import { findRule, findTimeline } from './find.js';
import { watched } from './outage.js';

// An app may show the result to users who must not read payloads. So these schemas list the fields that are kept, and a
// field that is later added to the admin API stays out.
const fieldsOf = <Shape extends z.ZodRawShape, Name extends keyof Shape>(
  { shape }: z.ZodObject<Shape>,
  ...names: Name[]
) => z.object(Object.fromEntries(names.map((name) => [name, shape[name]])) as Pick<Shape, Name>);

const Job = fieldsOf(wire.Job, 'handler', 'state', 'attempts', 'dueAt', 'wait', 'finishedAt', 'error');
const Event = fieldsOf(
  wire.Event,
  'id',
  'source',
  'type',
  'dedupeKey',
  'key',
  'receivedAt',
  'size',
  'erasedBy',
  'parentId',
  'notBefore',
).extend({ jobs: z.array(Job) });
const Held = fieldsOf(
  wire.Held,
  'id',
  'source',
  'reason',
  'state',
  'receivedAt',
  'size',
  'originalId',
  'releasedAs',
  'parentId',
);
const Done = fieldsOf(Action, 'id', 'actor', 'action', 'handler');

const AppTimeline = fieldsOf(wire.Timeline, 'text', 'truncated', 'groups', 'shared', 'unindexed', 'unsearched').extend({
  items: z.array(
    z.discriminatedUnion('kind', [
      z.object({ kind: z.literal('event'), at: time, event: Event, link: wire.Link }),
      z.object({ kind: z.literal('held'), at: time, held: Held, link: wire.Link }),
      z.object({ kind: z.literal('action'), at: time, action: Done, subjectIds: z.array(id) }),
    ]),
  ),
});

/** What `inbox.find` returns: the events, held deliveries and operators' actions about one name, oldest first. */
export type AppTimeline = z.output<typeof AppTimeline>;

export async function findForApp(admin: Admin, text: string): Promise<AppTimeline> {
  const { data } = findRule.safeParse({ text });
  if (!data) throw new UserError('find() takes a file name or an id, as a string of 1 to 1,024 characters.');
  return AppTimeline.parse(await watched(admin, () => findTimeline(admin, data)));
}
