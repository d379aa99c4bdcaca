import { type Request, Router } from 'express';
import type { VNode } from 'preact';
import type * as z from 'zod';
import { fromStored } from '../../store/db/text.js';
import { JOB_STATES } from '../../store/jobs/states.js';
import { readActionsOn, readActors } from '../../store/reports/audit.js';
import { storedTypes, unhandledSystemTypes } from '../../store/reports/listings.js';
import { readBody } from '../../store/reports/records.js';
import { readDeliveryCounts } from '../../store/reports/status.js';
import { downloadBody, idOf } from '../download.js';
import { VERB_NAMES } from '../format-verbs.js';
import { auditListRule, listAudit, showAction } from '../operations/audit.js';
import { foreseeRelease } from '../operations/bulk.js';
import type { Admin } from '../operations/context.js';
import { deadListRule, listDead } from '../operations/dead.js';
import { descendantListRule, listDescendants } from '../operations/descendants.js';
import { listEvents, listJobs, showEvent } from '../operations/events.js';
import { type Filter, listRule } from '../operations/filter.js';
import { findRule, findTimeline } from '../operations/find.js';
import { groupListRule, groupRule, listGroups, showGroup } from '../operations/groups.js';
import { listHandlerNames } from '../operations/handlers.js';
import { listHeld } from '../operations/held.js';
import { watched } from '../operations/outage.js';
import { showHeldNow } from '../operations/recheck.js';
import type { Page } from '../operations/search.js';
import { readStatus } from '../operations/status.js';
import { Problem, parseInput } from '../problem.js';
import { differenceOf } from './difference.js';
import { showPlainText } from './plain-text.js';
import { queryOf, render, urlOf } from './render.js';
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

const AUDITED = [...VERB_NAMES, 'pause', 'resume', 'forget', 'export', 'catch-up'];

export function createPages(admin: Admin): Router {
  const sql = admin.database.admin;
  const router = Router();
  const page = (path: string, view: (request: Request) => Promise<VNode>) =>
    router.get(path, async (request, response) => render(request, response, await watched(admin, () => view(request))));

  /** A mistake in the filters goes beside their form, so that the operator keeps what was typed. */
  async function listed<Rule extends z.ZodType, Item>(
    request: Request,
    rule: Rule,
    list: (admin: Admin, input: z.output<Rule>) => Promise<Page<Item>>,
  ): Promise<Listing<Item>> {
    const { cursor, limit } = queryOf(request);
    try {
      return await list(admin, parseInput(rule, { ...filtersOf(urlOf(request)), cursor, limit }));
    } catch (error) {
      if (!(error instanceof Problem && error.status < 500)) throw error;
      request.res?.status(400);
      return { items: [], nextCursor: null, mistake: error };
    }
  }

  const filtered = <Item,>(
    request: Request,
    list: (admin: Admin, filter: Filter, limit: number) => Promise<Page<Item>>,
  ) => listed(request, listRule, (_, { limit, ...filter }) => list(admin, filter, limit));

  const payloadOf = async (request: Request) => ({ body: await readBody(sql, idOf(request), PREVIEW_BYTES) });

  const choices = async () => ({
    source: [...admin.registry.keys(), 'app', 'inbox'],
    type: (await storedTypes(sql)).slice(0, 200).map(fromStored),
    handler: await listHandlerNames(admin),
    state: JOB_STATES,
    action: AUDITED,
  });

  page('/', async (request) => {
    const period = periodOf(queryOf(request).period);
    const counts = await readDeliveryCounts(sql, period.since, period.stepMinutes);
    return <OverviewPage status={await readStatus(admin)} period={period} counts={counts} />;
  });
  page('/find', async (request) => (
    <FindPage timeline={await findTimeline(admin, parseInput(findRule.strip(), queryOf(request)))} />
  ));
  page('/events', async (request) => {
    // A filter must find whatever matches it, so only the whole list hides anything.
    const hiddenTypes = Object.keys(filtersOf(urlOf(request))).length > 0 ? [] : await unhandledSystemTypes(sql);
    const events = await filtered(request, (_, filter, limit) => listEvents(admin, { ...filter, hiddenTypes }, limit));
    return <EventsPage page={events} choices={await choices()} hidesSome={hiddenTypes.length > 0} />;
  });
  page('/jobs', async (request) => <JobsPage page={await filtered(request, listJobs)} choices={await choices()} />);
  page('/held', async (request) => <HeldListPage page={await filtered(request, listHeld)} choices={await choices()} />);
  page('/dead', async (request) => (
    <DeadPage page={await listed(request, deadListRule, listDead)} choices={await choices()} />
  ));
  page('/audit', async (request) => (
    <AuditPage
      page={await listed(request, auditListRule, listAudit)}
      choices={{ ...(await choices()), actor: (await readActors(sql)).slice(0, 200) }}
    />
  ));
  page('/audit/:id', async (request) => <ActionPage {...(await showAction(admin, idOf(request)))} />);
  page('/groups', async (request) => <GroupsPage page={await listed(request, groupListRule, listGroups)} />);
  page('/groups/:key', async (request) => (
    <GroupPage
      group={await showGroup(admin, parseInput(groupRule.strip(), { ...queryOf(request), ...request.params }))}
    />
  ));
  page('/events/:id', async (request) => {
    const event = await showEvent(admin, idOf(request));
    return <EventPage event={event} subject={event.subject} payload={await payloadOf(request)} />;
  });
  page('/events/:id/descendants', async (request) => {
    const input = parseInput(descendantListRule.strip(), { ...queryOf(request), ...request.params });
    return <DescendantsPage id={input.id} page={await listDescendants(admin, input)} />;
  });
  page('/held/:id', async (request) => {
    const held = await showHeldNow(admin, idOf(request));
    const original = held.originalId && (await readBody(sql, held.originalId));
    const copy = original && (await readBody(sql, held.id));
    return (
      <HeldPage
        held={held}
        difference={original && copy ? await differenceOf(original, copy) : undefined}
        actions={await readActionsOn(sql, [held.id])}
        readable={held.source === 'app' || admin.registry.has(held.source)}
        release={await foreseeRelease(admin, held)}
        payload={await payloadOf(request)}
      />
    );
  });
  router.get(['/events/:id/body', '/held/:id/body'], downloadBody(admin));
  router.get(['/events/:id/text', '/held/:id/text'], showPlainText(admin));
  return router;
}
