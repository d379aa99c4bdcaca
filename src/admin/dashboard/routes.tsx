import express, { type ErrorRequestHandler, type RequestHandler, Router } from 'express';
import { ASSETS } from '../../generated/assets.js';
import { readDashboardSecret } from '../../store/sessions.js';
import type { Logger } from '../../telemetry/log.js';
import type { Admin } from '../operations/context.js';
import { watched } from '../operations/outage.js';
import { notFound, Problem, toProblem } from '../problem.js';
import { matchesSecret } from '../token.js';
import { createActions } from './actions.js';
import { sign } from './cookies.js';
import { createPages } from './pages.js';
import { isRead, render } from './render.js';
import { createSignOut } from './sign-in.js';
import { ProblemPage } from './views/notices.js';

const refuseForgedForms: RequestHandler = (request, response, next) => {
  const { inboxSecret, inboxSession, inboxActor } = response.locals;
  response.locals.inboxCsrf = sign(inboxSecret, `form:${inboxSession}:${inboxActor}`);
  if (isRead(request) || matchesSecret(request.body.csrf, response.locals.inboxCsrf)) return next();
  throw new Problem(403, 'forbidden', 'This form is not from your current sign-in, so nothing was done.');
};

/** The dashboard. `authenticate` lets a request through only once it has set `response.locals.inboxActor`. */
export function createDashboard(admin: Admin & { log: Logger }, authenticate: RequestHandler): Router {
  const sql = admin.database.admin;
  const router = Router();
  let secret: string | undefined;
  for (const [name, text] of Object.entries(ASSETS))
    router.get(`/assets/${name}`, (_request, response) => response.type(name).send(text));

  router.use(express.urlencoded(), async (request, response, next) => {
    request.body ??= {};
    secret ??= await watched(admin, () => readDashboardSecret(sql));
    response.locals.inboxSecret = secret;
    next();
  });
  router.use(authenticate, refuseForgedForms, createSignOut(admin), createPages(admin), createActions(admin), () => {
    throw notFound('There is no such page.');
  });
  router.use(((error, request, response, _next) => {
    const isAction = !isRead(request) && request.path.startsWith('/actions/');
    // With no form accepted yet, the action has not begun.
    if (isAction && !response.locals.inboxCsrf && error.code === 'database_unreachable') error.changed = 'no';
    const problem = toProblem(error, admin.log);
    const sent = isAction ? request.body : undefined;
    render(request, response.status(problem.status), <ProblemPage problem={problem} sent={sent} />);
  }) as ErrorRequestHandler);
  return router;
}
