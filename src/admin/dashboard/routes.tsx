import express, { type ErrorRequestHandler, type RequestHandler, Router } from 'express';
import { ASSETS } from '../../generated/assets.js';
import { readDashboardSecret } from '../../store/sessions.js';
import type { Logger } from '../../telemetry/log.js';
import type { Admin } from '../operations/context.js';
import { notFound, Problem, toProblem } from '../problem.js';
import { matchesSecret } from '../token.js';
import { createActions } from './actions.js';
import { sign } from './cookies.js';
import { createPages } from './pages.js';
import { isRead, render } from './render.js';
import { createSignOut } from './sign-in.js';
import { ProblemPage } from './views/notices.js';

const refuseForgedForms: RequestHandler = (request, response, next) => {
  const { inboxSecret, inboxSession, actor } = response.locals;
  response.locals.inboxCsrf = sign(inboxSecret, `form:${inboxSession}:${actor}`);
  if (isRead(request) || matchesSecret(request.body.csrf, response.locals.inboxCsrf)) return next();
  throw new Problem(403, 'forbidden', 'This form is not from your current sign-in, so nothing was done.');
};

/** The dashboard. `authenticate` lets a request through only once it has set `response.locals.actor`. */
export function createDashboard(admin: Admin & { log: Logger }, authenticate: RequestHandler): Router {
  const sql = admin.database.admin;
  const router = Router();
  let secret: string | undefined;
  for (const [name, text] of Object.entries(ASSETS))
    router.get(`/assets/${name}`, (_request, response) => response.type(name).send(text));

  router.use(express.urlencoded(), async (request, response, next) => {
    request.body ??= {};
    secret ??= await readDashboardSecret(sql);
    response.locals.inboxSecret = secret;
    next();
  });
  router.use(authenticate, refuseForgedForms, createSignOut(sql), createPages(admin), createActions(admin), () => {
    throw notFound('There is no such page.');
  });
  router.use(((error, request, response, _next) => {
    const problem = toProblem(error, admin.log);
    render(request, response.status(problem.status), <ProblemPage problem={problem} />);
  }) as ErrorRequestHandler);
  return router;
}
