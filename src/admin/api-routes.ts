import type { Request } from 'express';
import * as z from 'zod';
import { downloadEvents, sendBody } from './download.js';
import { VERB_NAMES, VERBS } from './format-verbs.js';
import { describeApi } from './openapi.js';
import { auditListRule, listAudit, readClock, stampRule } from './operations/audit.js';
import { BULK, bulkRule } from './operations/bulk.js';
import { catchUpRule, catchUpStep } from './operations/catch-up.js';
import { deadListRule } from './operations/dead.js';
import { listDeadFor } from './operations/dead-for-actor.js';
import { descendantListRule, listDescendants } from './operations/descendants.js';
import {
  emissionRule,
  emit,
  readEmission,
  schedule,
  schedulingRule,
  unschedule,
  unschedulingRule,
} from './operations/emit.js';
import { listEvents, listJobs, showEvent } from './operations/events.js';
import { countExport, exportRule } from './operations/export.js';
import { filterRule, idRule, listRule } from './operations/filter.js';
import { findRule, findTimeline } from './operations/find.js';
import { groupListRule, groupRule, listGroups, showGroup } from './operations/groups.js';
import { forgetHandler, pauseHandler } from './operations/handlers.js';
import { listHeld } from './operations/held.js';
import { showHeldNow } from './operations/recheck.js';
import { readStatus } from './operations/status.js';
import { releaseById } from './operations/verbs/release.js';
import { dryRunRule, flagRule } from './operations/verbs/verb.js';
import { withoutBlanks } from './problem.js';
import { type Route, rawRoute, route } from './route.js';
import * as wire from './wire/index.js';
import { PreviewQuotes } from './wire/preview.js';

const nothing = z.object({});
const byId = z.object({ id: idRule });
const listingFields = ({ query }: Request) => withoutBlanks(query);

/** Ignoring `dryRun` would make a change that the caller only wanted to count. */
const withoutDryRun = stampRule.extend({
  dryRun: flagRule.refine((dryRun) => !dryRun, 'is not possible on this route').describe('Refused if it is true.'),
});
const handlerName = { name: z.string().describe("The handler's name, or a name that it had before.") };

const READING: Route[] = [
  route(
    {
      name: 'getStatus',
      method: 'get',
      path: '/status',
      access: 'viewer',
      summary: 'show handlers, backlogs and sources',
      input: nothing,
      output: wire.Status,
    },
    readStatus,
  ),
  route(
    {
      name: 'find',
      method: 'get',
      path: '/find',
      access: 'viewer',
      summary: "give one document's timeline",
      input: findRule,
      output: wire.Timeline,
    },
    findTimeline,
  ),
  route(
    {
      name: 'listEvents',
      method: 'get',
      path: '/events',
      access: 'viewer',
      summary: 'list events, newest first',
      input: listRule,
      output: wire.EventPage,
      read: listingFields,
    },
    (admin, { limit, ...filter }) => listEvents(admin, filter, limit),
  ),
  route(
    {
      name: 'getEvent',
      method: 'get',
      path: '/events/:id',
      access: 'viewer',
      summary: 'show an event',
      input: byId,
      output: wire.EventDetail,
    },
    (admin, { id }) => showEvent(admin, id),
  ),
  route(
    {
      name: 'listDescendants',
      method: 'get',
      path: '/events/:id/descendants',
      access: 'viewer',
      summary: 'list what an event led to, failures first',
      input: descendantListRule,
      output: wire.EventPage,
    },
    listDescendants,
  ),
  rawRoute(
    {
      name: 'getEventBody',
      method: 'get',
      path: '/events/:id/body',
      access: 'reader',
      summary: "get an event's exact bytes",
      input: byId,
      output: 'application/octet-stream',
    },
    (admin, { id }, response, disclosure) => sendBody(admin, id, response, disclosure),
  ),
  route(
    {
      name: 'listJobs',
      method: 'get',
      path: '/jobs',
      access: 'viewer',
      summary: 'list jobs, newest first',
      input: listRule,
      output: wire.JobPage,
      read: listingFields,
    },
    (admin, { limit, ...filter }) => listJobs(admin, filter, limit),
  ),
  route(
    {
      name: 'listDead',
      method: 'get',
      path: '/dead',
      access: 'viewer',
      summary: 'count dead jobs by their error',
      input: deadListRule,
      output: wire.DeadGroupPage,
      read: listingFields,
    },
    listDeadFor,
  ),
  route(
    {
      name: 'listHeld',
      method: 'get',
      path: '/held',
      access: 'viewer',
      summary: 'list held deliveries, newest first',
      input: listRule,
      output: wire.HeldPage,
      read: listingFields,
    },
    (admin, { limit, ...filter }) => listHeld(admin, filter, limit),
  ),
  route(
    {
      name: 'getHeld',
      method: 'get',
      path: '/held/:id',
      access: 'viewer',
      summary: 'show a held delivery',
      input: byId,
      output: wire.Held,
    },
    (admin, { id }) => showHeldNow(admin, id),
  ),
  rawRoute(
    {
      name: 'getHeldBody',
      method: 'get',
      path: '/held/:id/body',
      access: 'reader',
      summary: "get a held delivery's exact bytes",
      input: byId,
      output: 'application/octet-stream',
    },
    (admin, { id }, response, disclosure) => sendBody(admin, id, response, disclosure),
  ),
  route(
    {
      name: 'listGroups',
      method: 'get',
      path: '/groups',
      access: 'viewer',
      summary: 'list groups',
      input: groupListRule,
      output: wire.GroupPage,
    },
    listGroups,
  ),
  route(
    {
      name: 'getGroup',
      method: 'get',
      path: '/groups/:key',
      access: 'viewer',
      summary: 'show a group, with a page of its parts',
      input: groupRule,
      output: wire.GroupDetail,
    },
    showGroup,
  ),
  route(
    {
      name: 'listAudit',
      method: 'get',
      path: '/audit',
      access: 'viewer',
      summary: 'list actions or reads, newest first',
      input: auditListRule,
      output: wire.ActionPage,
      read: listingFields,
    },
    listAudit,
  ),
  rawRoute(
    {
      name: 'exportEvents',
      method: 'get',
      path: '/export',
      access: 'reader',
      summary: 'export events and held deliveries as JSON lines, oldest first',
      input: exportRule,
      output: 'application/jsonl',
    },
    (admin, { reason, actionId, seenAt, ...filter }, response, disclosure) =>
      downloadEvents(admin, filter, { actor: disclosure.actor.name, reason, actionId, seenAt }, response, disclosure),
  ),
  route(
    {
      name: 'countExport',
      method: 'get',
      path: '/export/count',
      access: 'reader',
      summary: 'count what an export would hold',
      input: filterRule,
      output: wire.ExportCount,
    },
    async (admin, filter) => countExport(admin, filter, await readClock(admin)),
  ),
  rawRoute(
    {
      name: 'getOpenApi',
      method: 'get',
      path: '/openapi.json',
      access: 'viewer',
      summary: 'describe this API',
      input: nothing,
      output: 'application/json',
    },
    async (_admin, _input, response) => response.json(describeApi(ROUTES, response.req.baseUrl)),
  ),
];

const CHANGING: Route[] = [
  ...VERB_NAMES.map((verb) =>
    route(
      {
        name: verb,
        method: 'post',
        path: `/${verb}`,
        access: 'operator',
        summary: VERBS[verb].summary,
        input: BULK[verb].input,
        output: wire.Step,
      },
      async (admin, request, disclosure) => {
        const step = await BULK[verb].step(admin, request, disclosure.actor.name);
        if (request.dryRun) disclosure.screen(PreviewQuotes, step);
        else disclosure.dropSearch();
        return step;
      },
    ),
  ),
  route(
    {
      name: 'releaseHeld',
      method: 'post',
      path: '/held/:id/release',
      access: 'operator',
      summary: 'release one held delivery',
      input: withoutDryRun.extend({ ...byId.shape, force: bulkRule.shape.force }),
      output: wire.Release,
    },
    (admin, request, { actor }) => releaseById(admin, request, actor.name),
  ),
  route(
    {
      name: 'pauseHandler',
      method: 'post',
      path: '/handlers/:name/pause',
      access: 'operator',
      summary: "make a handler's jobs wait",
      input: withoutDryRun.extend(handlerName),
      output: wire.Pause,
    },
    (admin, { name, ...stamp }, { actor }) => pauseHandler(admin, name, true, { ...stamp, actor: actor.name }),
  ),
  route(
    {
      name: 'resumeHandler',
      method: 'post',
      path: '/handlers/:name/resume',
      access: 'operator',
      summary: 'end a pause',
      input: withoutDryRun.extend(handlerName),
      output: wire.Pause,
    },
    (admin, { name, ...stamp }, { actor }) => pauseHandler(admin, name, false, { ...stamp, actor: actor.name }),
  ),
  route(
    {
      name: 'forgetHandler',
      method: 'post',
      path: '/handlers/:name/forget',
      access: 'operator',
      summary: 'drop a handler that no longer runs, and delete its jobs',
      input: stampRule.extend({ ...handlerName, dryRun: dryRunRule }),
      output: wire.Forgotten,
    },
    (admin, { name, dryRun, ...stamp }, { actor }) =>
      forgetHandler(admin, name, { dryRun }, { ...stamp, actor: actor.name }),
  ),
  route(
    {
      name: 'catchUp',
      method: 'post',
      path: '/catch-up',
      access: 'operator',
      summary: "make the events that never came, from the sender's own list",
      input: catchUpRule,
      output: wire.CatchUpStep,
    },
    (admin, request, { actor }) => catchUpStep(admin, request, actor.name),
  ),
  route(
    {
      name: 'emit',
      method: 'post',
      path: '/emit',
      access: 'operator',
      summary: 'store an `app:` event',
      input: emissionRule,
      output: wire.Receipt,
      read: ({ body }) => readEmission(body),
    },
    emit,
  ),
  route(
    {
      name: 'schedule',
      method: 'post',
      path: '/schedule',
      access: 'operator',
      summary: 'set the one timer for a type and key',
      input: schedulingRule,
      output: wire.Scheduled,
      read: ({ body }) => readEmission(body),
    },
    schedule,
  ),
  route(
    {
      name: 'unschedule',
      method: 'post',
      path: '/unschedule',
      access: 'operator',
      summary: 'call off a timer that is not yet due',
      input: unschedulingRule,
      output: wire.Unscheduled,
    },
    unschedule,
  ),
];

export const ROUTES: Route[] = [...READING, ...CHANGING];
