import { type ErrorRequestHandler, json, type Request, Router, raw } from 'express';
import type { Logger } from '../telemetry/log.js';
import type { Actor } from './access.js';
import { ROUTES } from './api-routes.js';
import { fitForActor, serveEndpoints } from './endpoints.js';
import type { Admin } from './operations/context.js';
import { asProblem, notFound, Problem, toProblem } from './problem.js';
import { findToken, type Token } from './token.js';

/** Says who makes a request, or throws a Problem. */
export type Authenticate = (request: Request) => Actor;

export function bearerActor(tokens: Token[]): Authenticate {
  return (request) => {
    const token = findToken(/^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1], tokens);
    if (token) return token.actor;
    request.res?.set('www-authenticate', 'Bearer');
    const message =
      tokens.length > 0
        ? 'The token is missing or wrong. Send "Authorization: Bearer <ADMIN_TOKEN>".'
        : 'The admin API is off. Set ADMIN_TOKEN on the service and restart it.';
    throw new Problem(401, 'unauthorized', message);
  };
}

// Room for the fields around an emitted payload.
const EMISSION_BYTES = 512 * 1024;
/** The routes whose body has a payload. They parse the body themselves, so that no number loses its digits. */
export const WITH_PAYLOAD = /^\/(?:emit|schedule)\/?$/i;

export function createApiRouter(admin: Admin & { log: Logger }, authenticate: Authenticate): Router {
  const { maxBodyBytes } = admin.settings;
  const api = Router().use((request, response, next) => {
    response.locals.inboxActor = authenticate(request);
    next();
  });
  const readBytes = raw({ type: () => true, limit: maxBodyBytes + EMISSION_BYTES });
  const readJson = json({ type: () => true });
  api.use(serveEndpoints(admin, ROUTES, ({ path }) => (WITH_PAYLOAD.test(path) ? readBytes : readJson)));

  api.use(() => {
    throw notFound('The admin API has no such route.');
  });
  api.use(((error, request, response, _next) => {
    // After a first step, only the client knows how much of its action was done.
    const problem = (request.body?.cursor ? asProblem : toProblem)(error, admin.log);
    const { status, code, message, field } = fitForActor(problem, response);
    response.status(status).json({ error: { code, message, field, changed: error.changed } });
  }) as ErrorRequestHandler);
  return api;
}
