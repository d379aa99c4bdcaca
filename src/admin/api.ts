import { type ErrorRequestHandler, json, type Request, Router, raw } from 'express';
import * as z from 'zod';
import type { Settings } from '../config.js';
import { messageOf } from '../runtime/user-error.js';
import { parseBody } from '../sources/body.js';
import { emitEvent } from '../store/events/emitted.js';
import type { Logger } from '../telemetry/log.js';
import { downloadBody, downloadEvents, idOf } from './download.js';
import { auditListRule, listAudit, stampRule } from './operations/audit.js';
import { bulkRule, bulkStep, VERBS, type Verb } from './operations/bulk.js';
import { catchUpRule, catchUpStep } from './operations/catch-up.js';
import type { Admin } from './operations/context.js';
import { deadListRule, listDead } from './operations/dead.js';
import { listEvents, listJobs, showEvent } from './operations/events.js';
import { type Filter, filterRule, listRule } from './operations/filter.js';
import { findRule, findTimeline } from './operations/find.js';
import { groupListRule, groupRule, listGroups, showGroup } from './operations/groups.js';
import { forgetHandler, pauseHandler } from './operations/handlers.js';
import { listHeld, releaseHeld, showHeld } from './operations/held.js';
import { watched } from './operations/outage.js';
import { readStatus } from './operations/status.js';
import { flagRule } from './operations/verbs/verb.js';
import { asProblem, badRequest, notFound, Problem, parseInput, toProblem, withoutBlanks } from './problem.js';
import { actorOf, type Tokens } from './token.js';
import type * as wire from './wire.js';

/** Gives the name that a request's actions go on record under, or throws a Problem. */
export type Authenticate = (request: Request) => string | Promise<string>;

export function bearerActor(tokens: Tokens): Authenticate {
  return (request) => {
    const actor = actorOf(/^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1], tokens);
    if (actor) return actor;
    request.res?.set('www-authenticate', 'Bearer');
    const message =
      Object.keys(tokens).length > 0
        ? 'The token is missing or wrong. Send "Authorization: Bearer <ADMIN_TOKEN>".'
        : 'The admin API is off. Set ADMIN_TOKEN on the service and restart it.';
    throw new Problem(401, 'unauthorized', message);
  };
}

/** What becomes this wire type on its way through JSON. */
type Before<Wire> = Wire extends string
  ? Wire | Date
  : Wire extends object
    ? { [Key in keyof Wire]: Before<Wire[Key]> }
    : Wire;

// Room for the fields around an emitted payload.
const EMISSION_BYTES = 16_384;
const field = z.unknown().optional();
const emissionRule = z.strictObject({ type: field, payload: field, key: field, delayMs: field });
const exportRule = filterRule.extend({ reason: stampRule.shape.reason });

/** As intake reads a body, so that no number loses its digits. */
function readEmission({ body }: Request) {
  try {
    return parseInput(emissionRule, parseBody(body ?? Buffer.alloc(0)));
  } catch (error) {
    throw badRequest(`${messageOf(error)} Send { type, payload, key, delayMs }.`);
  }
}

export function createApiRouter(
  admin: Admin & { settings: Settings; log: Logger },
  authenticate: Authenticate,
): Router {
  const { maxBodyBytes } = admin.settings;
  const api = Router().use(async (request, response, next) => {
    response.locals.actor = await authenticate(request);
    next();
  });
  api.use('/emit', raw({ type: () => true, limit: maxBodyBytes + EMISSION_BYTES }));
  api.use(json({ type: () => true }));

  const get = <Wire>(path: string, work: (request: Request) => Promise<Before<Wire>>) =>
    api.get(path, async (request, response) => response.json(await watched(admin, () => work(request))));
  const post = <Wire>(path: string, work: (request: Request) => Promise<Before<Wire>>) =>
    api.post(path, async (request, response) => response.json(await work(request)));
  const fieldsOf = ({ query, body }: Request) => ({ ...query, ...body });
  const actorFor = (request: Request): string => request.res?.locals.actor;
  const stampOf = (request: Request) => ({ ...parseInput(stampRule, fieldsOf(request)), actor: actorFor(request) });
  const flag = (request: Request, name: string) =>
    parseInput(z.object({ [name]: flagRule }), fieldsOf(request))[name] ?? false;
  const nameOf = ({ params }: Request) => String(params.name);
  const listing =
    <Page>(list: (admin: Admin, filter: Filter, limit: number) => Page) =>
    ({ query }: Request) => {
      const { limit, ...filter } = parseInput(listRule, withoutBlanks(query));
      return list(admin, filter, limit);
    };

  get<wire.Status>('/status', () => readStatus(admin));
  get<wire.Page<wire.Event>>('/events', listing(listEvents));
  get<wire.Page<wire.Job>>('/jobs', listing(listJobs));
  get<wire.Page<wire.Held>>('/held', listing(listHeld));
  get<wire.EventDetail>('/events/:id', (request) => showEvent(admin, idOf(request)));
  get<wire.Held>('/held/:id', (request) => showHeld(admin.database.admin, idOf(request)));
  get<wire.Page<wire.DeadGroup>>('/dead', ({ query }) =>
    listDead(admin, parseInput(deadListRule, withoutBlanks(query))),
  );
  get<wire.Page<wire.Action>>('/audit', ({ query }) =>
    listAudit(admin, parseInput(auditListRule, withoutBlanks(query))),
  );
  get('/find', ({ query }) => findTimeline(admin, parseInput(findRule, query)));
  get('/groups', ({ query }) => listGroups(admin, parseInput(groupListRule, query)));
  get('/groups/:key', ({ query, params }) => showGroup(admin, parseInput(groupRule, { ...query, ...params })));
  api.get(['/events/:id/body', '/held/:id/body'], downloadBody(admin));
  api.get('/export', (request, response) => {
    const { reason, ...filter } = parseInput(exportRule, request.query);
    return downloadEvents(admin, filter, { actor: actorFor(request), reason }, response);
  });

  for (const verb of Object.keys(VERBS) as Verb[])
    post(`/${verb}`, (request) => bulkStep(admin, verb, parseInput(bulkRule, fieldsOf(request)), actorFor(request)));
  const refusingDryRun = (request: Request) => {
    if (flag(request, 'dryRun')) throw badRequest('This route has no dry run.', 'dryRun');
    return stampOf(request);
  };
  post<wire.Release>('/held/:id/release', (request) =>
    releaseHeld(admin, idOf(request), flag(request, 'force'), refusingDryRun(request)),
  );
  for (const [action, paused] of Object.entries({ pause: true, resume: false })) {
    post<wire.HandlerChange>(`/handlers/:name/${action}`, (request) =>
      pauseHandler(admin, nameOf(request), paused, refusingDryRun(request)),
    );
  }
  post<wire.HandlerChange>('/handlers/:name/forget', (request) =>
    forgetHandler(admin, nameOf(request), { dryRun: flag(request, 'dryRun') }, stampOf(request)),
  );
  post('/catch-up', (request) => catchUpStep(admin, parseInput(catchUpRule, fieldsOf(request)), actorFor(request)));
  post('/emit', (request) =>
    watched(admin, async () => emitEvent(admin.database.intake, readEmission(request), maxBodyBytes)),
  );

  api.use(() => {
    throw notFound('The admin API has no such route.');
  });
  api.use(((error, request, response, _next) => {
    // After a first step, only the client knows how much of its action was done.
    const { status, code, message, field } = (request.body?.cursor ? asProblem : toProblem)(error, admin.log);
    response.status(status).json({ error: { code, message, field, changed: error.changed } });
  }) as ErrorRequestHandler);
  return api;
}
