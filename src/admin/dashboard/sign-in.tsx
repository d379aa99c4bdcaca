import { randomUUID } from 'node:crypto';
import { type Request, Router } from 'express';
import type { Sql } from '../../store/db/database.js';
import { addSession, deleteSession, findSession } from '../../store/sessions.js';
import { matchesSecret } from '../token.js';
import { clearCookie, readCookie, setCookie, sign } from './cookies.js';
import { isRead, redirect, render, urlOf } from './render.js';
import { SignInPage } from './views/notices.js';
import { pathOf } from './views/visit.js';

const SESSION_SECONDS = 12 * 3_600;

function signInPageFor(request: Request) {
  const next = pathOf(urlOf(request));
  if (isRead(request) || request.path === '/sign-out') return <SignInPage next={next} />;
  return <SignInPage next={next} problem="Your sign-in had ended, so nothing was done. Sign in to try again." />;
}

/** Lets through those who gave one of the tokens, as its actor. Sessions are in the database, so every replica agrees. */
export function createSignIn(sql: Sql, tokens: [actor: string, token: string][]): Router {
  const router = Router();

  router.post('/sign-in', async (request, response) => {
    const { token: given, next } = request.body;
    const [, token] = tokens.find(([, token]) => matchesSecret(String(given).trim(), token)) ?? [];
    if (!token)
      return render(request, response.status(401), <SignInPage next={next} problem="That is not an admin token." />);
    const cookie = randomUUID();
    await addSession(sql, sign(token, cookie), SESSION_SECONDS);
    setCookie(request, response, 'session', cookie, SESSION_SECONDS);
    redirect(request, response, next);
  });
  // A browser comes to these from its history, or as the page to return to after signing in.
  router.get(['/sign-in', '/sign-out'], (request, response) => redirect(request, response, '/'));

  router.use(async (request, response, next) => {
    const cookie = readCookie(request, response, 'session');
    const actors = new Map(cookie ? tokens.map(([actor, token]) => [sign(token, cookie), actor]) : []);
    const session = cookie && (await findSession(sql, [...actors.keys()]));
    if (!session) return render(request, response.status(401), signInPageFor(request));
    Object.assign(response.locals, { actor: actors.get(session), inboxSession: session });
    next();
  });
  return router;
}

export function createSignOut(sql: Sql): Router {
  return Router().post('/sign-out', async (request, response) => {
    await deleteSession(sql, response.locals.inboxSession);
    clearCookie(response, 'session');
    redirect(request, response, '/');
  });
}
