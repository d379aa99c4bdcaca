// What an event led to, at any depth: the rows of a run, their follow-up steps, their timers and their alerts.
import * as z from 'zod';
import type { Sql } from '../../store/db/database.js';
import { Lineage } from '../../store/events/lineage.js';
import {
  EVENT_STATES,
  type EventInState,
  type EventState,
  readEventStates,
  readHeldEmits,
} from '../../store/reports/descendants.js';
import { readEvents } from '../../store/reports/records.js';
import { notFound } from '../problem.js';
import type { Admin } from './context.js';
import { idRule, limitRule, textRule } from './filter.js';
import type { Page } from './search.js';
import { inReading } from './steps.js';
import { type EventSummary, summarise } from './summaries.js';

const MAX_DESCENDANTS = 100_000;
const MAX_LISTED = 20;

export const descendantListRule = z.strictObject({
  id: idRule,
  type: textRule.optional().describe('Only events of exactly this type.'),
  state: z
    .enum(EVENT_STATES, `must be one of ${EVENT_STATES.join(', ')}`)
    .optional()
    .describe("The state of an event's most urgent job."),
  limit: limitRule,
  cursor: z
    .string()
    .regex(/^\d\d_\d{19}$/, 'must come from an earlier answer')
    .optional(),
});

export interface Descendants {
  total: number;
  /** There are more than were counted. */
  truncated: boolean;
  /** The most urgent state comes first. */
  counts: { type: string; state: EventState; count: number }[];
  /** The first 20 in that order. */
  first: EventSummary[];
  /** Emits that are held as conflicts. */
  heldCount: number;
  heldIds: string[];
}

async function readDescendants(sql: Sql, id: string): Promise<{ events: EventInState[]; truncated: boolean }> {
  const lineage = new Lineage();
  let truncated = false;
  await lineage.walk(sql, [id], {
    childrenPerEvent: MAX_DESCENDANTS + 1,
    choose(_parentId, childIds) {
      const room = MAX_DESCENDANTS + 1 - lineage.reached.size;
      truncated ||= childIds.length > room;
      return childIds.slice(0, room);
    },
  });
  const ids = [...lineage.reached].slice(1);
  return { events: ids.length > 0 ? await readEventStates(sql, ids) : [], truncated };
}

async function summariseInOrder(sql: Sql, events: EventInState[]): Promise<EventSummary[]> {
  const ids = events.map(({ id }) => id);
  const summaries = new Map((await summarise(sql, ids)).map((event) => [event.id, event]));
  return ids.map((id) => summaries.get(id) as EventSummary);
}

export async function countDescendants(sql: Sql, id: string): Promise<Descendants> {
  const { events, truncated } = await readDescendants(sql, id);
  const counts = new Map<string, Descendants['counts'][number]>();
  for (const { type, state } of events) {
    const count = (counts.get(`${state} ${type}`)?.count ?? 0) + 1;
    counts.set(`${state} ${type}`, { type, state, count });
  }
  const heldIds = await readHeldEmits(sql, [id, ...events.map((event) => event.id)]);
  return {
    total: events.length,
    truncated,
    counts: [...counts.values()],
    first: await summariseInOrder(sql, events.slice(0, MAX_LISTED)),
    heldCount: heldIds.length,
    heldIds: heldIds.slice(0, MAX_LISTED),
  };
}

const placeOf = ({ id, state }: EventInState) =>
  `${String(EVENT_STATES.indexOf(state)).padStart(2, '0')}_${id.padStart(19, '0')}`;

/** Failures come first. */
export async function listDescendants(
  admin: Admin,
  { id, type, state, limit, cursor = '' }: z.output<typeof descendantListRule>,
): Promise<Page<EventSummary>> {
  if ((await readEvents(admin.database.admin, [id])).length === 0) throw notFound(`There is no event ${id}.`);
  return inReading(admin, async (sql) => {
    const rest = (await readDescendants(sql, id)).events.filter(
      (event) =>
        event.type === (type ?? event.type) && event.state === (state ?? event.state) && placeOf(event) > cursor,
    );
    return {
      items: await summariseInOrder(sql, rest.slice(0, limit)),
      nextCursor: rest.length > limit ? placeOf(rest[limit - 1] as EventInState) : null,
    };
  });
}
