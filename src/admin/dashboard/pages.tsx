import { type Request, Router } from 'express';
import type { VNode } from 'preact';
import { fromStored } from '../../store/db/text.js';
import { readHandlers } from '../../store/jobs/subscriptions.js';
import { storedTypes } from '../../store/reports/listings.js';
import { readBody } from '../../store/reports/records.js';
import { readDeadGroups, readDeliveryCounts } from '../../store/reports/status.js';
import { downloadBody, idOf } from '../download.js';
import type { Admin } from '../operations/context.js';
import { listEvents, listJobs, showEvent } from '../operations/events.js';
import { type Filter, listRule } from '../operations/filter.js';
import { groupListRule, groupRule, listGroups, showGroup } from '../operations/groups.js';
import { listHeld, showHeld } from '../operations/held.js';
import type { Page } from '../operations/search.js';
import { readStatus } from '../operations/status.js';
import { parseInput, withoutBlanks } from '../problem.js';
import { render } from './render.js';
import { periodOf } from './views/chart.js';
import { DeadPage } from './views/dead.js';
import { EventPage } from './views/event.js';
import { EventsPage, JobsPage } from './views/events.js';
import { GroupPage, GroupsPage } from './views/groups.js';
import { HeldListPage, HeldPage } from './views/held.js';
import { OverviewPage } from './views/overview.js';
import { PREVIEW_BYTES } from './views/payload.js';

export function createPages(admin: Admin): Router {
  const sql = admin.database.admin;
  const router = Router();
  const page = (path: string, view: (request: Request) => Promise<VNode>) =>
    router.get(path, async (request, response) => render(request, response, await view(request)));

  function listed<Item>(
    list: (admin: Admin, filter: Filter, limit: number) => Promise<Page<Item>>,
    { query }: Request,
  ) {
    const { limit, ...filter } = parseInput(listRule, withoutBlanks(query));
    return list(admin, filter, limit);
  }

  const choices = async () => ({
    sources: [...admin.registry.keys(), 'inbox'],
    types: (await storedTypes(sql, undefined, undefined)).slice(0, 200).map(fromStored),
    handlers: (await readHandlers(sql)).map(({ name }) => name),
  });
  // One byte more, to tell a body that was cut from one that just fits.
  const preview = (id: string) => readBody(sql, id, PREVIEW_BYTES + 1);

  page('/', async ({ query }) => {
    const period = periodOf(query.period);
    const counts = await readDeliveryCounts(sql, period.since, period.stepMinutes);
    return <OverviewPage status={await readStatus(admin)} period={period} counts={counts} />;
  });
  page('/events', async (request) => <EventsPage page={await listed(listEvents, request)} choices={await choices()} />);
  page('/events/:id', async (request) => (
    <EventPage event={await showEvent(admin, idOf(request))} body={await preview(idOf(request))} />
  ));
  page('/jobs', async (request) => <JobsPage page={await listed(listJobs, request)} choices={await choices()} />);
  page('/dead', async () => <DeadPage groups={await readDeadGroups(sql)} />);
  page('/held', async (request) => (
    <HeldListPage page={await listed(listHeld, request)} sources={[...admin.registry.keys()]} />
  ));
  page('/held/:id', async (request) => {
    const held = await showHeld(sql, idOf(request));
    return (
      <HeldPage
        held={held}
        body={await preview(held.id)}
        original={held.originalId ? await preview(held.originalId) : undefined}
      />
    );
  });
  page('/groups', async ({ query }) => <GroupsPage page={await listGroups(admin, parseInput(groupListRule, query))} />);
  page('/groups/:key', async ({ query, params }) => (
    <GroupPage group={await showGroup(admin, parseInput(groupRule, { ...query, ...params }))} />
  ));
  router.get(['/events/:id/body', '/held/:id/body'], downloadBody(admin));
  return router;
}
