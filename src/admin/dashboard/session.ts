import { createHmac, randomUUID } from 'node:crypto';
import { parse } from 'cookie';
import type { CookieOptions, Request, Response } from 'express';
import { matchesSecret } from '../token.js';

const SESSION = 'webhook_inbox_session';
const NOTICE = 'webhook_inbox_notice';
const SESSION_MS = 12 * 3_600_000;

const cookieOf = (request: Request, name: string) => parse(request.headers.cookie ?? '')[name];

const cookieOptions = (request: Request): CookieOptions => ({
  httpOnly: true,
  sameSite: 'lax',
  secure: request.secure || request.headers['x-forwarded-proto'] === 'https',
});

/** Sessions are signed with the admin token, so every replica knows them and a new token ends them all. */
export class Sessions {
  readonly #token: string;

  constructor(token: string) {
    this.#token = token;
  }

  #sign(purpose: string, text: string): string {
    return createHmac('sha256', this.#token).update(`${purpose}:${text}`).digest('base64url');
  }

  begin(request: Request, response: Response): void {
    const session = `${Date.now() + SESSION_MS}_${randomUUID()}`;
    response.cookie(SESSION, `${session}.${this.#sign('session', session)}`, {
      ...cookieOptions(request),
      maxAge: SESSION_MS,
    });
  }

  end(response: Response): void {
    response.clearCookie(SESSION);
  }

  /** What this session's forms must send back. Nothing if the request has no valid session. */
  csrfOf(request: Request): string | undefined {
    const [session = '', signature] = cookieOf(request, SESSION)?.split('.') ?? [];
    const valid = matchesSecret(signature, this.#sign('session', session)) && Number.parseInt(session, 10) > Date.now();
    return valid ? this.#sign('csrf', session) : undefined;
  }
}

/** Leaves a line for the next page. It goes in a cookie, where a link from outside cannot put words. */
export function leaveNotice(request: Request, response: Response, notice: string): void {
  response.cookie(NOTICE, notice, { ...cookieOptions(request), maxAge: 30_000 });
}

export function takeNotice(request: Request, response: Response): string | undefined {
  const notice = cookieOf(request, NOTICE);
  if (notice) response.clearCookie(NOTICE);
  return notice;
}
