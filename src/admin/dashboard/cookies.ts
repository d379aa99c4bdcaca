import { createHmac } from 'node:crypto';
import { parse } from 'cookie';
import type { Request, Response } from 'express';
import type { Notice } from './views/visit.js';

export const sign = (key: string, text: string) => createHmac('sha256', key).update(text).digest('base64url');

type Purpose = 'session' | 'notice';

// Browsers share cookies between the ports of a host, so each dashboard of each inbox names its own.
const nameOf = ({ locals, req }: Response, purpose: Purpose) =>
  `webhook_inbox_${purpose}_${sign(locals.inboxSecret, `cookie${req.baseUrl}`).slice(0, 8)}`;

/** Other apps on the same host do not get the cookies. A cookie's path cannot hold `;` or `<`, so it ends before them. */
const pathOf = ({ req }: Response) => req.baseUrl.replace(/\/[^/]*[;<].*/, '') || '/';

export const readCookie = (request: Request, response: Response, purpose: Purpose) =>
  parse(request.headers.cookie ?? '')[nameOf(response, purpose)];

export function setCookie(request: Request, response: Response, purpose: Purpose, value: string, seconds: number) {
  response.cookie(nameOf(response, purpose), value, {
    path: pathOf(response),
    httpOnly: true,
    sameSite: 'lax',
    secure: request.secure || request.headers['x-forwarded-proto'] === 'https',
    maxAge: seconds * 1000,
  });
}

export const clearCookie = (response: Response, purpose: Purpose) =>
  response.clearCookie(nameOf(response, purpose), { path: pathOf(response) });

// A cookie holds 4,096 bytes, and a character can take nine once it is encoded.
const MAX_NOTICE_LENGTH = 400;

/** Leaves a notice for the next page. It goes in a cookie, because in the URL any outside link could forge a notice. */
export function leaveNotice(request: Request, response: Response, { tone, text }: Notice): void {
  const short = text.length > MAX_NOTICE_LENGTH ? `${text.slice(0, MAX_NOTICE_LENGTH)}…` : text;
  setCookie(request, response, 'notice', `${tone}:${Buffer.from(short)}`, 30);
}

export function takeNotice(request: Request, response: Response): Notice | undefined {
  const [, tone, text] = /^(good|warn):(.+)$/s.exec(readCookie(request, response, 'notice') ?? '') ?? [];
  if (!text) return undefined;
  clearCookie(response, 'notice');
  return { tone: tone as Notice['tone'], text };
}
