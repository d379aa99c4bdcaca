import { parse } from 'node:querystring';
import { type Request, type RequestHandler, type Response, Router } from 'express';
import { UserError } from '../runtime/user-error.js';
import { type Actor, LEVELS } from './access.js';
import { createApiRouter, WITH_PAYLOAD } from './api.js';
import type { AdminDeps } from './app.js';
import { isRead, urlOf } from './dashboard/render.js';
import { createDashboard } from './dashboard/routes.js';
import { SECTIONS } from './dashboard/views/layout.js';
import { protectiveHeaders } from './headers.js';
import { badRequest, Problem } from './problem.js';

type SignedIn = string | Actor | null | undefined | false;

/** The options of `inbox.admin()`, which puts the dashboard and the admin API behind your app's sign-in. */
export interface AdminOptions {
  /**
   * Says who is signed in to your app. It is called for every request, and has no default.
   *
   * Return `{ name, access }`, where `access` is `viewer`, `reader` or `operator`. The audit records the name with each
   * action and each read. A plain name is an operator, who can read every payload and take every action.
   *
   * To refuse the request with 403, return `undefined`, `null` or `false`. You can also answer the request yourself
   * through `response`, for example with a redirect to your sign-in page.
   *
   * @example
   * app.use('/inbox', inbox.admin({ actor: ({ user }) => user && { name: user.email, access: user.isAdmin ? 'operator' : 'viewer' } }));
   */
  actor(request: Request, response: Response): SignedIn | Promise<SignedIn>;
}

const OWN_PATHS = new Set([...Object.keys(SECTIONS), 'actions', 'api', 'assets', 'find']);

function requireActor(request: Request): Actor {
  const given: SignedIn = request.res?.locals.inboxSignedIn;
  if (!given) {
    const outcome = isRead(request) ? '' : ' Nothing was done.';
    // `actor` answers alike for a user who is signed out and for a user without access, so the message must fit both.
    const advice = "Sign in with an account that has access, or ask the app's owner for access.";
    throw new Problem(403, 'not_signed_in', `You have no access to this inbox.${outcome} ${advice}`);
  }
  const { name, access } = typeof given === 'string' ? { name: given, access: 'operator' as const } : given;
  if (typeof name === 'string' && name.trim() && LEVELS.includes(access)) return { name, access };
  throw new UserError(
    `The actor of inbox.admin() must return a name as a string, { name, access } or nothing. access must be one of ${LEVELS.join(', ')}.`,
  );
}

/** Browsers say which site a request comes from. Other programs do not, but they never send a cookie on another site's behalf. */
function isFromAnotherSite({ headers: { 'sec-fetch-site': site, origin, host } }: Request): boolean {
  if (site) return site !== 'same-origin' && site !== 'none';
  return origin !== undefined && !(URL.canParse(origin) && new URL(origin).host === host);
}

/** The host app probably signs users in with a cookie. A browser also sends that cookie when another site causes the request. */
function apiActor(request: Request): Actor {
  const actor = requireActor(request);
  if (isFromAnotherSite(request))
    throw new Problem(403, 'forbidden', 'The admin API takes no request from another site.');
  if (!isRead(request) && !/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? ''))
    throw new Problem(415, 'bad_request', 'Send "Content-Type: application/json".');
  return actor;
}

/** Sixteen digits are more than a JavaScript number is sure to keep. */
function refuseRounded(key: string, value: unknown): unknown {
  if (typeof value !== 'number' || Math.abs(value) < 1e9 || /^-?(\d\.?){1,15}$/.test(String(value))) return value;
  throw badRequest(
    `The app's JSON parser may have rounded "${key}". Send it as a string, or mount inbox.admin() before express.json().`,
  );
}

/** Gives the request the query and body that our own parsers would have, whichever of the host's ran first. */
function undoHostParsers(request: Request): void {
  Object.defineProperty(request, 'query', { value: parse(urlOf(request).search.slice(1)), configurable: true });
  const { body } = request;
  if (body === undefined || !request.readableEnded) return;
  const isUnparsed = typeof body === 'string' || Buffer.isBuffer(body);
  if (WITH_PAYLOAD.test(request.path)) {
    request.body = Buffer.from(isUnparsed ? body : JSON.stringify(body, refuseRounded));
  } else if (isUnparsed) {
    try {
      request.body = request.is('json') ? JSON.parse(String(body) || '{}') : parse(String(body));
    } catch {
      throw badRequest('The body is not JSON.');
    }
  }
}

function createRoutes(admin: AdminDeps): Router {
  const authenticate: RequestHandler = (request, response, next) => {
    response.locals.inboxActor = requireActor(request);
    undoHostParsers(request);
    next();
  };
  const api = createApiRouter(admin, (request) => {
    const actor = apiActor(request);
    undoHostParsers(request);
    return actor;
  });
  return Router().use('/api', api).use(createDashboard(admin, authenticate));
}

/** The dashboard and the API, for a host app to mount. `current` gives nothing while the inbox is stopped. */
export function createAdminRouter(current: () => AdminDeps | undefined, options: AdminOptions): Router {
  if (typeof options?.actor !== 'function') {
    throw new UserError(
      'inbox.admin() needs to know who is signed in, as in: inbox.admin({ actor: (request) => request.user?.email })',
    );
  }
  const routes = new WeakMap<AdminDeps, Router>();
  return Router()
    .use((request, _response, next) => next(OWN_PATHS.has(request.path.split('/')[1] ?? '') ? undefined : 'router'))
    .use(protectiveHeaders)
    .use(async (request, response, next) => {
      const admin = current();
      if (!admin) return response.status(503).type('text').send('The inbox is not running.\n');
      response.locals.inboxSignedIn = await options.actor(request, response);
      if (response.headersSent) return;
      const router = routes.get(admin) ?? createRoutes(admin);
      routes.set(admin, router);
      router(request, response, next);
    });
}
