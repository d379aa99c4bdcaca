import type { Request } from 'express';
import * as z from 'zod';
import { downloadEvents, sendBody } from './download.js';
import { VERB_NAMES, VERBS } from './format-verbs.js';
import { describeApi } from './openapi.js';
import { auditListRule, listAudit, readClock, stampRule } from './operations/audit.js';
import { BULK, bulkRule } from './operations/bulk.js';
import { catchUpRule, catchUpStep } from './operations/catch-up.js';
import { deadListRule, listDead } from './operations/dead.js';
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
      summary: "give an event's exact bytes",
      input: byId,
      output: 'application/octet-stream',
    },
    (admin, { id }, _actor, response) => sendBody(admin, id, response),
  ),
  route(
    {
      name: 'listJobs',
      method: 'get',
      path: '/jobs',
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
      summary: 'count dead jobs by their error',
      input: deadListRule,
      output: wire.DeadGroupPage,
      read: listingFields,
    },
    listDead,
  ),
  route(
    {
      name: 'listHeld',
      method: 'get',
      path: '/held',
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
      summary: "give a held delivery's exact bytes",
      input: byId,
      output: 'application/octet-stream',
    },
    (admin, { id }, _actor, response) => sendBody(admin, id, response),
  ),
  route(
    {
      name: 'listGroups',
      method: 'get',
      path: '/groups',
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
      summary: "list operators' actions, newest first",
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
      summary: 'stream events and held deliveries as JSON lines, oldest first',
      input: exportRule,
      output: 'application/jsonl',
    },
    (admin, { reason, actionId, seenAt, ...filter }, actor, response) =>
      downloadEvents(admin, filter, { actor, reason, actionId, seenAt }, response),
  ),
  route(
    {
      name: 'countExport',
      method: 'get',
      path: '/export/count',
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
      summary: 'describe this API',
      input: nothing,
      output: 'application/json',
    },
    async (_admin, _input, _actor, response) => response.json(describeApi(ROUTES, response.req.baseUrl)),
  ),
];

const CHANGING: Route[] = [
  ...VERB_NAMES.map((verb) =>
    route(
      {
        name: verb,
        method: 'post',
        path: `/${verb}`,
        summary: VERBS[verb].summary,
        input: BULK[verb].input,
        output: wire.Step,
      },
      BULK[verb].step,
    ),
  ),
  route(
    {
      name: 'releaseHeld',
      method: 'post',
      path: '/held/:id/release',
      summary: 'release one held delivery',
      input: withoutDryRun.extend({ ...byId.shape, force: bulkRule.shape.force }),
      output: wire.Release,
    },
    releaseById,
  ),
  route(
    {
      name: 'pauseHandler',
      method: 'post',
      path: '/handlers/:name/pause',
      summary: "make a handler's jobs wait",
      input: withoutDryRun.extend(handlerName),
      output: wire.Pause,
    },
    (admin, { name, ...stamp }, actor) => pauseHandler(admin, name, true, { ...stamp, actor }),
  ),
  route(
    {
      name: 'resumeHandler',
      method: 'post',
      path: '/handlers/:name/resume',
      summary: 'end a pause',
      input: withoutDryRun.extend(handlerName),
      output: wire.Pause,
    },
    (admin, { name, ...stamp }, actor) => pauseHandler(admin, name, false, { ...stamp, actor }),
  ),
  route(
    {
      name: 'forgetHandler',
      method: 'post',
      path: '/handlers/:name/forget',
      summary: 'drop a handler that no longer runs, and delete its jobs',
      input: stampRule.extend({ ...handlerName, dryRun: dryRunRule }),
      output: wire.Forgotten,
    },
    (admin, { name, dryRun, ...stamp }, actor) => forgetHandler(admin, name, { dryRun }, { ...stamp, actor }),
  ),
  route(
    {
      name: 'catchUp',
      method: 'post',
      path: '/catch-up',
      summary: "make the events that never came, from the sender's own list",
      input: catchUpRule,
      output: wire.CatchUpStep,
    },
    catchUpStep,
  ),
  route(
    {
      name: 'emit',
      method: 'post',
      path: '/emit',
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
      summary: 'call off a timer that is not yet due',
      input: unschedulingRule,
      output: wire.Unscheduled,
    },
    unschedule,
  ),
];

export const ROUTES: Route[] = [...READING, ...CHANGING];
