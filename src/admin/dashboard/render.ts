import type { Request, Response } from 'express';
import { h, type VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { takeNotice } from './cookies.js';
import { ownPath, Visit } from './views/visit.js';

export const isRead = ({ method }: Request) => method === 'GET' || method === 'HEAD';

/** The page's address, without the path that the dashboard is mounted under. */
export const urlOf = (request: Request) => new URL(ownPath(request.url), 'http://dashboard');

/** Read from the address, since a host app may have changed or turned off Express's own parser. */
export const queryOf = (request: Request): Record<string, string> => Object.fromEntries(urlOf(request).searchParams);

export function render(request: Request, response: Response, page: VNode): void {
  const { inboxCsrf: csrf, inboxSignOutCsrf, inboxActor, inboxEmptySections } = response.locals;
  const visit = {
    base: request.baseUrl,
    url: urlOf(request),
    visitor: csrf && { ...inboxActor, csrf, signOutCsrf: inboxSignOutCsrf },
    emptySections: inboxEmptySections,
    notice: csrf && takeNotice(request, response),
  };
  response.type('html').send(`<!doctype html>${renderToString(h(Visit.Provider, { value: visit }, page))}`);
}

export function redirect(request: Request, response: Response, path: unknown): void {
  response.redirect(303, ownPath(request.baseUrl + ownPath(path)));
}
