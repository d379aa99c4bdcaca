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
import { Problem, parseInput } from '../problem.js';
import { differenceOf } from './difference.js';
import { findMatches } from './matches.js';
import { queryOf, render, urlOf } from './render.js';
import { periodOf } from './views/chart.js';
import { DeadPage } from './views/dead.js';
import { EventPage } from './views/event.js';
import { EventsPage, JobsPage } from './views/events.js';
import { filtersOf } from './views/filters.js';
import { GroupPage, GroupsPage } from './views/groups.js';
import { HeldListPage, HeldPage } from './views/held.js';
import { OverviewPage } from './views/overview.js';
import type { Listing } from './views/paged.js';
import { PREVIEW_BYTES } from './views/payload.js';

export function createPages(admin: Admin): Router {
  const sql = admin.database.admin;
  const router = Router();
  const page = (path: string, view: (request: Request) => Promise<VNode>) =>
    router.get(path, async (request, response) => render(request, response, await view(request)));

  /** A mistake in the filters goes beside their form, so that the operator keeps what was typed. */
  async function listed<Item>(
    list: (admin: Admin, filter: Filter, limit: number) => Promise<Page<Item>>,
    request: Request,
  ): Promise<Listing<Item>> {
    const { cursor, limit: size } = queryOf(request);
    try {
      const { limit, ...filter } = parseInput(listRule, { ...filtersOf(urlOf(request)), cursor, limit: size });
      return await list(admin, filter, limit);
    } catch (error) {
      if (!(error instanceof Problem && error.status < 500)) throw error;
      request.res?.status(400);
      return { items: [], nextCursor: null, mistake: error.message };
    }
  }

  async function payloadOf(request: Request) {
    const { q, skip } = queryOf(request);
    const text = q?.trim();
    const body = await readBody(sql, idOf(request), text ? undefined : PREVIEW_BYTES);
    return { body, matches: body && text ? findMatches(body, text, Number(skip) || 0) : undefined };
  }

  const choices = async () => ({
    sources: [...admin.registry.keys(), 'inbox'],
    types: (await storedTypes(sql, undefined, undefined)).slice(0, 200).map(fromStored),
    handlers: (await readHandlers(sql)).map(({ name }) => name),
  });

  page('/', async (request) => {
    const period = periodOf(queryOf(request).period);
    const counts = await readDeliveryCounts(sql, period.since, period.stepMinutes);
    return <OverviewPage status={await readStatus(admin)} period={period} counts={counts} />;
  });
  page('/events', async (request) => <EventsPage page={await listed(listEvents, request)} choices={await choices()} />);
  page('/events/:id', async (request) => (
    <EventPage event={await showEvent(admin, idOf(request))} {...(await payloadOf(request))} />
  ));
  page('/jobs', async (request) => <JobsPage page={await listed(listJobs, request)} choices={await choices()} />);
  page('/dead', async () => <DeadPage groups={await readDeadGroups(sql)} />);
  page('/held', async (request) => (
    <HeldListPage page={await listed(listHeld, request)} sources={[...admin.registry.keys()]} />
  ));
  page('/held/:id', async (request) => {
    const held = await showHeld(sql, idOf(request));
    const original = held.originalId && (await readBody(sql, held.originalId));
    const copy = original && (await readBody(sql, held.id));
    const difference = original && copy ? differenceOf(original, copy) : undefined;
    return <HeldPage held={held} difference={difference} {...(await payloadOf(request))} />;
  });
  page('/groups', async (request) => (
    <GroupsPage page={await listGroups(admin, parseInput(groupListRule.strip(), queryOf(request)))} />
  ));
  page('/groups/:key', async (request) => (
    <GroupPage
      group={await showGroup(admin, parseInput(groupRule.strip(), { ...queryOf(request), ...request.params }))}
    />
  ));
  router.get(['/events/:id/body', '/held/:id/body'], downloadBody(admin));
  return router;
}
