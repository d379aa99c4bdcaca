import express, { type ErrorRequestHandler, type RequestHandler, Router } from 'express';
import { ASSETS } from '../../generated/assets.js';
import { readEmptySections } from '../../store/reports/sections.js';
import { readDashboardSecret } from '../../store/sessions.js';
import type { Logger } from '../../telemetry/log.js';
import { fitForActor, serveEndpoints } from '../endpoints.js';
import type { Admin } from '../operations/context.js';
import { watched } from '../operations/outage.js';
import { notFound, Problem, toProblem } from '../problem.js';
import { matchesSecret } from '../token.js';
import { ACTIONS, addEarlierTries } from './actions.js';
import { sign } from './cookies.js';
import { PAGES } from './pages.js';
import { isRead, render } from './render.js';
import { SIGN_OUT } from './sign-in.js';
import { ProblemPage } from './views/notices.js';

const refuseForgedForms: RequestHandler = (request, response, next) => {
  const { inboxSecret, inboxSession, inboxActor } = response.locals;
  response.locals.inboxCsrf = sign(inboxSecret, `form:${inboxSession}:${inboxActor.name}`);
  // Signing out must also work from a tab that was opened in an earlier session.
  response.locals.inboxSignOutCsrf = inboxSession && sign(inboxSecret, 'sign-out');
  const expected = response.locals[inboxSession && request.path === '/sign-out' ? 'inboxSignOutCsrf' : 'inboxCsrf'];
  if (isRead(request) || matchesSecret(request.body.csrf, expected)) return next();
  throw new Problem(403, 'forbidden', 'This form is not from your current sign-in, so this try changed nothing.');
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
  router.use(authenticate, refuseForgedForms, async (request, response, next) => {
    if (isRead(request)) response.locals.inboxEmptySections = await watched(admin, () => readEmptySections(sql));
    next();
  });
  router.use(serveEndpoints(admin, [SIGN_OUT, ...PAGES, ...ACTIONS]), () => {
    throw notFound('There is no such page.');
  });
  router.use(((error, request, response, _next) => {
    const isAction = !isRead(request) && request.path.startsWith('/actions/');
    // With no form accepted yet, the action has not begun.
    if (isAction && !response.locals.inboxCsrf && error.code === 'database_unreachable') error.changed = 'no';
    const sent = isAction && request.body ? addEarlierTries(error, request.body) : undefined;
    const problem = fitForActor(toProblem(error, admin.log), response);
    render(request, response.status(problem.status), <ProblemPage problem={problem} sent={sent} />);
  }) as ErrorRequestHandler);
  return router;
}
