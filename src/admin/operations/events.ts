import { type AuditRecord, readActionsOn } from '../../store/reports/audit.js';
import { type GroupRecord, readGroups } from '../../store/reports/groups.js';
import { readHandlerRecords } from '../../store/reports/handlers.js';
import { findEvents, findJobs } from '../../store/reports/listings.js';
import {
  type AttemptRecord,
  type EventLinks,
  type JobRecord,
  readAttempts,
  readBody,
  readEventLinks,
} from '../../store/reports/records.js';
import type { Disclosure } from '../disclosure.js';
import { badRequest, notFound } from '../problem.js';
import type { Admin } from './context.js';
import { countDescendants, type Descendants } from './descendants.js';
import { type Filter, isAboutJobs } from './filter.js';
import { subjectOf } from './links.js';
import { watched } from './outage.js';
import { type Finder, findPage, type Page } from './search.js';
import { readSenderOutcomes } from './sender-outcomes.js';
import { inReading } from './steps.js';
import { type EventSummary, summarise } from './summaries.js';

export { type EventSummary, summarise };

export interface EventDetail extends EventSummary, EventLinks {
  /** What the sender says of its own work. */
  senderOutcome: string | null;
  descendants: Descendants;
  attempts: AttemptRecord[];
  groups: GroupRecord[];
  /** What operators did to the event, oldest first. */
  actions: AuditRecord[];
  /** What an `inbox:` event is about. */
  subject: Awaited<ReturnType<typeof subjectOf>>;
}

/** A filter on jobs selects the events that have such a job. */
export function eventFinder(filter: Filter): Finder {
  if (!isAboutJobs(filter)) return findEvents;
  return async (sql, scope, limit) => {
    const ids = new Set<string>();
    for (let after = scope.after; ids.size < limit; ) {
      const jobs = await findJobs(sql, { ...scope, after }, limit);
      for (const { id } of jobs) ids.add(id);
      const last = jobs[limit - 1];
      if (!last) break;
      after = { id: last.id, handler: '' };
    }
    return [...ids].slice(0, limit).map((id) => ({ id, handler: '' }));
  };
}

async function summarisePage(admin: Admin, find: Finder, filter: Filter, limit: number) {
  if (filter.kind) throw badRequest('Only held deliveries have a kind.', 'kind');
  const page = await findPage(admin.database.admin, find, filter, limit, 'any');
  const ids = page.items.map(({ id }) => id);
  return { page, events: await inReading(admin, (sql) => summarise(sql, ids)) };
}

export async function listEvents(admin: Admin, filter: Filter, limit: number): Promise<Page<EventSummary>> {
  const { page, events } = await summarisePage(admin, eventFinder(filter), filter, limit);
  return { ...page, items: events };
}

export async function listJobs(admin: Admin, filter: Filter, limit: number): Promise<Page<JobRecord>> {
  const { page, events } = await summarisePage(admin, findJobs, filter, limit);
  const byId = new Map(events.map((event) => [event.id, event]));
  const handlers = await readHandlerRecords(admin.database.admin);
  const items = page.items.map(({ id, handler: storedName }): JobRecord => {
    const { type, key, jobs } = byId.get(id) as EventSummary;
    const { name: handler = storedName, replayable = true } =
      handlers.find((each) => each.storedName === storedName) ?? {};
    const none = { attempts: 0, replayable, erased: false, dueAt: null, finishedAt: null, error: null, message: null };
    return (
      jobs.find((job) => job.handler === handler) ?? {
        eventId: id,
        eventKey: key,
        handler,
        type,
        state: 'missed',
        wait: null,
        ...none,
      }
    );
  });
  return { ...page, items };
}

export async function showEvent(admin: Admin, id: string): Promise<EventDetail> {
  const [event] = await summarise(admin.database.admin, [id]);
  if (!event) throw notFound(`There is no event ${id}.`);
  return inReading(admin, async (sql) => ({
    ...event,
    senderOutcome: (await readSenderOutcomes(sql, admin.registry, [event])).get(id) ?? null,
    descendants: await countDescendants(sql, id),
    attempts: await readAttempts(sql, id),
    groups: await readGroups(sql, { partId: id }, 10),
    subject: await subjectOf(sql, event),
    actions: await readActionsOn(sql, [id]),
    ...(await readEventLinks(sql, id)),
  }));
}

/** The read is on record before the body is returned. */
export async function bodyOf(admin: Admin, id: string, disclosure: Disclosure): Promise<Buffer> {
  const body = await watched(admin, () => readBody(admin.database.admin, id));
  if (!body) throw notFound(`No body is stored under ${id}. It may have been erased or released.`);
  await disclosure.recordBodies([id]);
  return body;
}
