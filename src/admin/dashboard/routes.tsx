import express, { type ErrorRequestHandler, Router } from 'express';
import { ASSETS } from '../../generated/assets.js';
import type { Logger } from '../../telemetry/log.js';
import type { Admin } from '../operations/context.js';
import { notFound, Problem, toProblem } from '../problem.js';
import { matchesSecret } from '../token.js';
import { createActions } from './actions.js';
import { createPages } from './pages.js';
import { redirect, render } from './render.js';
import { Sessions } from './session.js';
import { ProblemPage, SignInPage } from './views/notices.js';

/** The dashboard, behind sign-in and a check against forged forms. */
export function createDashboard(admin: Admin, token: string, log: Logger): Router {
  const sessions = new Sessions(token);
  const router = Router();
  for (const [name, text] of Object.entries(ASSETS))
    router.get(`/assets/${name}`, (_request, response) => response.type(name).send(text));
  router.use(express.urlencoded());

  router.post('/sign-in', (request, response) => {
    const { token: given, next } = request.body ?? {};
    if (!matchesSecret(String(given).trim(), token))
      return render(request, response.status(401), <SignInPage next={String(next)} wrong />);
    sessions.begin(request, response);
    redirect(response, next);
  });

  router.use((request, response, next) => {
    const csrf = sessions.csrfOf(request);
    const reads = request.method === 'GET' || request.method === 'HEAD';
    if (!csrf) return render(request, response.status(401), <SignInPage next={reads ? request.originalUrl : '/'} />);
    response.locals.csrf = csrf;
    if (reads || matchesSecret(request.body?.csrf, csrf)) return next();
    throw new Problem(403, 'forbidden', 'This form is not from this session. Go back, reload the page and try again.');
  });

  router.post('/sign-out', (_request, response) => {
    sessions.end(response);
    redirect(response, '/');
  });
  router.use(createPages(admin), createActions(admin), () => {
    throw notFound('There is no such page.');
  });
  router.use(((error, request, response, _next) => {
    const { status, message } = toProblem(error, log);
    render(request, response.status(status), <ProblemPage message={message} />);
  }) as ErrorRequestHandler);
  return router;
}
