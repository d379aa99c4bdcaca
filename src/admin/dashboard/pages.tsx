import type { Request } from 'express';
import * as z from 'zod';
import { fromStored } from '../../store/db/text.js';
import { UnreadableError } from '../../store/encryption/keyring.js';
import { JOB_STATES } from '../../store/jobs/states.js';
import { readActionsOn } from '../../store/reports/audit.js';
import { storedTypes, unhandledSystemTypes } from '../../store/reports/listings.js';
import { type HeldRecord, readBody } from '../../store/reports/records.js';
import { readDeliveryCounts } from '../../store/reports/status.js';
import { may } from '../access.js';
import type { Disclosure } from '../disclosure.js';
import { idOf, sendBody } from '../download.js';
import { VERB_NAMES } from '../format-verbs.js';
import { auditListRule, listActors, listAudit, showAction } from '../operations/audit.js';
import { foreseeRelease } from '../operations/bulk.js';
import type { Admin } from '../operations/context.js';
import { deadListRule } from '../operations/dead.js';
import { listDeadFor } from '../operations/dead-for-actor.js';
import { descendantListRule, listDescendants } from '../operations/descendants.js';
import { listEvents, listJobs, showEvent } from '../operations/events.js';
import { type Filter, listRule } from '../operations/filter.js';
import { findRule, findTimeline } from '../operations/find.js';
import { groupListRule, groupRule, listGroups, showGroup } from '../operations/groups.js';
import { listHandlerNames } from '../operations/handlers.js';
import { listHeld } from '../operations/held.js';
import { showHeldNow } from '../operations/recheck.js';
import type { Page } from '../operations/search.js';
import { readStatus } from '../operations/status.js';
import { Problem } from '../problem.js';
import type { Endpoint } from '../route.js';
import { flag, id, pageOf } from '../wire/fields.js';
import * as wire from '../wire/index.js';
import { differenceOf } from './difference.js';
import { page } from './page.js';
import * as data from './page-data.js';
import { showPlainText } from './plain-text.js';
import { queryOf, urlOf } from './render.js';
import { ActionPage, AuditPage } from './views/audit.js';
import { periodOf } from './views/chart.js';
import { DeadPage } from './views/dead.js';
import { DescendantsPage } from './views/descendants.js';
import { EventPage } from './views/event.js';
import { EventsPage } from './views/events.js';
import { filtersOf } from './views/filters.js';
import { FindPage } from './views/find.js';
import { GroupPage, GroupsPage } from './views/groups.js';
import { HeldListPage, HeldPage } from './views/held.js';
import { JobsPage } from './views/jobs.js';
import { OverviewPage } from './views/overview.js';
import type { Listing } from './views/paged.js';
import { PREVIEW_BYTES } from './views/payload.js';

const AUDITED = [...VERB_NAMES, 'pause', 'resume', 'forget', 'export', 'catch-up', 'encrypt', 'read'];

/** A mistake in the filters goes beside their form, so that what was typed is kept. */
async function listed<Rule extends z.ZodObject, Item>(
  request: Request,
  disclosure: Disclosure,
  rule: Rule,
  list: (input: z.output<Rule>) => Promise<Page<Item>>,
): Promise<Listing<Item>> {
  const { cursor, limit } = queryOf(request);
  try {
    return await list(disclosure.admit(rule, { ...filtersOf(urlOf(request)), cursor, limit }));
  } catch (error) {
    if (!(error instanceof Problem && error.status < 500) || error.status === 403) throw error;
    request.res?.status(400);
    return { items: [], nextCursor: null, mistake: error };
  }
}

const choicesOf = async (admin: Admin) => ({
  source: [...admin.registry.keys(), 'app', 'inbox'],
  type: (await storedTypes(admin.database.admin)).slice(0, 200).map(fromStored),
  handler: await listHandlerNames(admin),
  state: [...JOB_STATES],
  action: AUDITED,
});

const filtered =
  <Item,>(list: (admin: Admin, filter: Filter, limit: number) => Promise<Page<Item>>) =>
  async (admin: Admin, request: Request, disclosure: Disclosure) => ({
    page: await listed(request, disclosure, listRule, ({ limit, ...filter }) => list(admin, filter, limit)),
    choices: await choicesOf(admin),
  });

const withParams = (request: Request) => ({ ...queryOf(request), ...request.params });

/** A body that cannot be decrypted must not take away its page, which has the attempts and the button to erase it. */
async function tryBody({ database }: Admin, id: string, maxBytes?: number): Promise<{ body?: Buffer; fault?: string }> {
  try {
    const body = await readBody(database.admin, id, maxBytes);
    return body ? { body } : {};
  } catch (error) {
    if (error instanceof UnreadableError) return { fault: error.message };
    throw error;
  }
}

/** A viewer's page would drop the body, so it is not read. */
async function payloadOf(admin: Admin, id: string, isStored: boolean, { mayRead }: Disclosure) {
  const { body = null, fault } = mayRead ? await tryBody(admin, id, PREVIEW_BYTES) : {};
  return { id, isStored, body, fault };
}

async function compare(admin: Admin, { id, originalId }: HeldRecord) {
  if (!originalId) return undefined;
  const { body: original, fault } = await tryBody(admin, originalId);
  const copy = original && (await tryBody(admin, id)).body;
  return { eventId: originalId, difference: original && copy ? await differenceOf(original, copy) : null, fault };
}

const LISTS: Endpoint[] = [
  page({
    path: '/events',
    access: 'viewer',
    summary: 'list events',
    data: { page: data.listing(pageOf(data.eventRow)), choices: data.choices, hidesSome: flag },
    async load(admin, request, disclosure) {
      // A filter must find whatever matches it, so only the whole list hides anything.
      const isFiltered = Object.keys(filtersOf(urlOf(request))).length > 0;
      const hiddenTypes = isFiltered ? [] : await unhandledSystemTypes(admin.database.admin);
      const load = filtered((_, filter, limit) => listEvents(admin, { ...filter, hiddenTypes }, limit));
      return { ...(await load(admin, request, disclosure)), hidesSome: hiddenTypes.length > 0 };
    },
    view: (props) => <EventsPage {...props} />,
  }),
  page({
    path: '/jobs',
    access: 'viewer',
    summary: 'list jobs',
    data: { page: data.listing(wire.JobPage), choices: data.choices },
    load: filtered(listJobs),
    view: (props) => <JobsPage {...props} />,
  }),
  page({
    path: '/held',
    access: 'viewer',
    summary: 'list held deliveries',
    data: { page: data.listing(pageOf(data.heldRow)), choices: data.choices },
    load: filtered(listHeld),
    view: (props) => <HeldListPage {...props} />,
  }),
  page({
    path: '/dead',
    access: 'viewer',
    summary: 'count dead jobs',
    data: { page: data.listing(wire.DeadGroupPage), choices: data.choices },
    load: async (admin, request, disclosure) => ({
      page: await listed(request, disclosure, deadListRule, (input) => listDeadFor(admin, input, disclosure)),
      choices: await choicesOf(admin),
    }),
    view: (props) => <DeadPage {...props} />,
  }),
  page({
    path: '/audit',
    access: 'viewer',
    summary: 'list the audit',
    data: { page: data.listing(wire.ActionPage), choices: data.choices },
    load: async (admin, request, disclosure) => ({
      page: await listed(request, disclosure, auditListRule, (input) => listAudit(admin, input)),
      choices: { ...(await choicesOf(admin)), actor: (await listActors(admin)).slice(0, 200) },
    }),
    view: (props) => <AuditPage {...props} />,
  }),
  page({
    path: '/groups',
    access: 'viewer',
    summary: 'list groups',
    data: { page: data.listing(wire.GroupPage) },
    load: async (admin, request, disclosure) => ({
      page: await listed(request, disclosure, groupListRule, (input) => listGroups(admin, input)),
    }),
    view: (props) => <GroupsPage {...props} />,
  }),
  page({
    path: '/events/:id/descendants',
    access: 'viewer',
    summary: 'list what an event led to',
    data: { id, page: wire.EventPage },
    async load(admin, request, disclosure) {
      const input = disclosure.admit(descendantListRule.strip(), withParams(request));
      return { id: input.id, page: await listDescendants(admin, input) };
    },
    view: (props) => <DescendantsPage {...props} />,
  }),
];

const DETAILS: Endpoint[] = [
  page({
    path: '/',
    access: 'viewer',
    summary: 'see the overview',
    data: { status: wire.Status, period: data.period, counts: data.deliveryCounts },
    async load(admin, request) {
      const period = periodOf(queryOf(request).period);
      const counts = await readDeliveryCounts(admin.database.admin, period.since, period.stepMinutes);
      return { status: await readStatus(admin), period, counts };
    },
    view: (props) => <OverviewPage {...props} />,
  }),
  page({
    path: '/find',
    access: 'viewer',
    summary: 'see a timeline',
    data: { timeline: wire.Timeline },
    load: async (admin, request, disclosure) => ({
      timeline: await findTimeline(admin, disclosure.admit(findRule.strip(), queryOf(request))),
    }),
    view: (props) => <FindPage {...props} />,
  }),
  page({
    path: '/audit/:id',
    access: 'viewer',
    summary: 'see a record of the audit',
    data: { record: wire.Action, outcome: data.recordedOutcome },
    load: (admin, request) => showAction(admin, idOf(request)),
    view: ({ record, outcome }) => <ActionPage record={record} outcome={{ ...outcome, errors: [] }} />,
  }),
  page({
    path: '/groups/:key',
    access: 'viewer',
    summary: 'see a group',
    data: { group: data.group },
    load: async (admin, request, disclosure) => ({
      group: await showGroup(admin, disclosure.admit(groupRule.strip(), withParams(request))),
    }),
    view: (props) => <GroupPage {...props} />,
  }),
  page({
    path: '/events/:id',
    access: 'viewer',
    summary: 'see an event',
    data: { event: wire.EventDetail, payload: data.payload },
    async load(admin, request, disclosure) {
      const event = await showEvent(admin, idOf(request));
      return { event, payload: await payloadOf(admin, event.id, !event.erasedBy, disclosure) };
    },
    view: (props) => <EventPage {...props} />,
  }),
  page({
    path: '/held/:id',
    access: 'viewer',
    summary: 'see a held delivery',
    data: {
      held: wire.Held,
      payload: data.payload,
      comparison: data.comparison,
      actions: z.array(wire.Action),
      readable: flag,
      release: data.foreseenRelease,
    },
    async load(admin, request, disclosure) {
      const held = await showHeldNow(admin, idOf(request));
      return {
        held,
        payload: await payloadOf(admin, held.id, held.state === 'held' || held.state === 'dismissed', disclosure),
        comparison: disclosure.mayRead ? await compare(admin, held) : undefined,
        actions: await readActionsOn(admin.database.admin, [held.id]),
        readable: held.source === 'app' || admin.registry.has(held.source),
        release: may(disclosure.actor, 'operator') ? await foreseeRelease(admin, held) : undefined,
      };
    },
    view: (props) => <HeldPage {...props} />,
  }),
];

const BODIES = ['/events', '/held'].flatMap((list): Endpoint[] => [
  {
    method: 'get',
    path: `${list}/:id/body`,
    access: 'reader',
    summary: 'download a body',
    handle: (admin, request, response, disclosure) => sendBody(admin, idOf(request), response, disclosure),
  },
  { method: 'get', path: `${list}/:id/text`, access: 'reader', summary: 'read a body', handle: showPlainText },
]);

export const PAGES: Endpoint[] = [...LISTS, ...DETAILS, ...BODIES];
