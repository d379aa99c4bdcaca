import { type ErrorRequestHandler, json, type Request, type RequestHandler, Router } from 'express';
import { readDeadGroups } from '../store/reports/status.js';
import type { Logger } from '../telemetry/log.js';
import { downloadBody, idOf } from './download.js';
import { bulkRule, eraseStep, replayStep } from './operations/bulk.js';
import type { Admin } from './operations/context.js';
import { listEvents, listJobs, showEvent } from './operations/events.js';
import { listRule } from './operations/filter.js';
import { groupListRule, groupRule, listGroups, showGroup } from './operations/groups.js';
import { forgetHandler, pauseHandler } from './operations/handlers.js';
import { listHeld, releaseHeld, showHeld } from './operations/held.js';
import { readStatus } from './operations/status.js';
import { notFound, Problem, parseInput, toProblem, withoutBlanks } from './problem.js';
import { matchesSecret } from './token.js';

function requireToken(token: string | undefined): RequestHandler {
  return (request, response, next) => {
    if (token && matchesSecret(/^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1], token)) return next();
    response.set('www-authenticate', 'Bearer');
    const message = token
      ? 'The token is missing or wrong. Send "Authorization: Bearer <ADMIN_TOKEN>".'
      : 'The admin API is off. Set ADMIN_TOKEN on the service and restart it.';
    throw new Problem(401, 'unauthorized', message);
  };
}

export function createApi(admin: Admin, token: string | undefined, log: Logger): Router {
  const api = Router().use(requireToken(token), json({ type: () => true }));
  const route = (method: 'get' | 'post') => (path: string, work: (request: Request) => Promise<unknown>) =>
    api[method](path, async (request, response) => response.json(await work(request)));
  const [get, post] = [route('get'), route('post')];

  for (const [path, list] of Object.entries({ '/events': listEvents, '/jobs': listJobs, '/held': listHeld })) {
    get(path, ({ query }) => {
      const { limit, ...filter } = parseInput(listRule, withoutBlanks(query));
      return list(admin, filter, limit);
    });
  }
  for (const [path, step] of Object.entries({ '/replay': replayStep, '/erase': eraseStep })) {
    post(path, ({ body, query }) => {
      const { dryRun, ...filter } = parseInput(bulkRule, { ...query, ...body });
      return step(admin, filter, dryRun);
    });
  }
  get('/status', () => readStatus(admin));
  get('/events/:id', (request) => showEvent(admin, idOf(request)));
  get('/held/:id', (request) => showHeld(admin.database.admin, idOf(request)));
  get('/dead', async () => ({ items: await readDeadGroups(admin.database.admin) }));
  get('/groups', ({ query }) => listGroups(admin, parseInput(groupListRule, query)));
  get('/groups/:key', ({ query, params }) => showGroup(admin, parseInput(groupRule, { ...query, ...params })));
  post('/held/:id/release', (request) => releaseHeld(admin, idOf(request), request.body?.force === true));
  post('/handlers/:name/pause', ({ params }) => pauseHandler(admin, String(params.name), true));
  post('/handlers/:name/resume', ({ params }) => pauseHandler(admin, String(params.name), false));
  post('/handlers/:name/forget', ({ params }) => forgetHandler(admin, String(params.name)));
  api.get(['/events/:id/body', '/held/:id/body'], downloadBody(admin));

  api.use(() => {
    throw notFound('The admin API has no such route.');
  });
  api.use(((error, _request, response, _next) => {
    const { status, code, message } = toProblem(error, log);
    response.status(status).json({ error: { code, message } });
  }) as ErrorRequestHandler);
  return api;
}
