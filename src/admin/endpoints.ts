import { type RequestHandler, type Response, Router } from 'express';
import { type Actor, may, requireAccess } from './access.js';
import { Disclosure } from './disclosure.js';
import type { Admin } from './operations/context.js';
import { Problem } from './problem.js';
import type { Endpoint } from './route.js';

/** Nothing until the request has been authenticated. */
export const actorOf = (response: Response): Actor | undefined => response.locals.inboxActor;

/**
 * Serves each endpoint to the levels that it declares. `parserFor` gives the parser of an endpoint's body, which runs
 * only for a request that is let in.
 */
export function serveEndpoints(
  admin: Admin,
  endpoints: Endpoint[],
  parserFor?: (endpoint: Endpoint) => RequestHandler,
): Router {
  const router = Router();
  for (const endpoint of endpoints) {
    const { method, path, access, summary, handle } = endpoint;
    const guard: RequestHandler = (_request, response, next) => {
      requireAccess(actorOf(response) as Actor, access, summary);
      next();
    };
    const answer: RequestHandler = (request, response) =>
      handle(admin, request, response, new Disclosure(admin, actorOf(response) as Actor));
    router[method](path, guard, parserFor?.(endpoint) ?? [], answer);
  }
  return router;
}

/** An unexpected error may come from a parser or from a source's own code, so its message can quote a payload. */
export function fitForActor(problem: Problem, response: Response): Problem {
  if (problem.code !== 'unavailable' || may(actorOf(response), 'reader')) return problem;
  return new Problem(problem.status, problem.code, "The request failed. The service's log has the cause.");
}
