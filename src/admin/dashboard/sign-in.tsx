import { randomUUID } from 'node:crypto';
import { type Request, Router } from 'express';
import { addSession, deleteSession, findSession } from '../../store/sessions.js';
import type { Admin } from '../operations/context.js';
import { watched } from '../operations/outage.js';
import type { Endpoint } from '../route.js';
import { findToken, type Token } from '../token.js';
import { clearCookie, readCookie, setCookie, sign } from './cookies.js';
import { isRead, redirect, render, urlOf } from './render.js';
import { SignInPage } from './views/notices.js';
import { pathOf } from './views/visit.js';

const SESSION_SECONDS = 12 * 3_600;

function signInPageFor(request: Request) {
  const next = pathOf(urlOf(request));
  if (isRead(request) || request.path === '/sign-out') return <SignInPage next={next} />;
  return (
    <SignInPage next={next} problem="Your sign-in had ended, so this try changed nothing. Sign in to try again." />
  );
}

/** A session's id depends on the token and on its level. So the session ends when either changes. */
const sessionIdOf = ({ secret, actor: { access } }: Token, cookie: string) =>
  sign(access === 'operator' ? secret : sign(secret, access), cookie);

/** Admits whoever gave one of the tokens, with that token's name and level. Sessions are in the database, so every replica agrees. */
export function createSignIn(admin: Admin, tokens: Token[]): Router {
  const sql = admin.database.admin;
  const router = Router();

  router.post('/sign-in', async (request, response) => {
    const { token: given, next } = request.body;
    const token = findToken(String(given).trim(), tokens);
    if (!token)
      return render(
        request,
        response.status(401),
        <SignInPage next={next} problem="This service has no such token." />,
      );
    const cookie = randomUUID();
    await watched(admin, () => addSession(sql, sessionIdOf(token, cookie), SESSION_SECONDS));
    setCookie(request, response, 'session', cookie, SESSION_SECONDS);
    redirect(request, response, next);
  });
  // A browser comes to these from its history, or as the page to return to after signing in.
  router.get(['/sign-in', '/sign-out'], (request, response) => redirect(request, response, '/'));

  router.use(async (request, response, next) => {
    const cookie = readCookie(request, response, 'session');
    const actors = new Map(cookie ? tokens.map((token) => [sessionIdOf(token, cookie), token.actor]) : []);
    const session = cookie && (await watched(admin, () => findSession(sql, [...actors.keys()])));
    if (!session) return render(request, response.status(401), signInPageFor(request));
    Object.assign(response.locals, { inboxActor: actors.get(session), inboxSession: session });
    next();
  });
  return router;
}

export const SIGN_OUT: Endpoint = {
  method: 'post',
  path: '/sign-out',
  access: 'viewer',
  summary: 'sign out',
  async handle(admin, request, response) {
    await watched(admin, () => deleteSession(admin.database.admin, response.locals.inboxSession));
    clearCookie(response, 'session');
    redirect(request, response, '/');
  },
};
