import { type ErrorRequestHandler, json, type Request, Router, raw } from 'express';
import type { Logger } from '../telemetry/log.js';
import { ROUTES } from './api-routes.js';
import type { Admin } from './operations/context.js';
import { asProblem, notFound, Problem, toProblem } from './problem.js';
import { actorOf, type Tokens } from './token.js';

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

// Room for the fields around an emitted payload.
const EMISSION_BYTES = 512 * 1024;
/** The routes whose body has a payload. They parse the body themselves, so that no number loses its digits. */
export const WITH_PAYLOAD = /^\/(?:emit|schedule)\/?$/i;

export function createApiRouter(admin: Admin & { log: Logger }, authenticate: Authenticate): Router {
  const { maxBodyBytes } = admin.settings;
  const api = Router().use(async (request, response, next) => {
    response.locals.actor = await authenticate(request);
    next();
  });
  api.use(WITH_PAYLOAD, raw({ type: () => true, limit: maxBodyBytes + EMISSION_BYTES }));
  api.use(json({ type: () => true }));
  for (const { method, path, handle } of ROUTES)
    api[method](path, (request, response) => handle(admin, request, response));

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
