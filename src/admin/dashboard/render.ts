import type { Request, Response } from 'express';
import { h, type VNode } from 'preact';
import { renderToString } from 'preact-render-to-string';
import { takeNotice } from './session.js';
import { ownPath, Visit } from './views/visit.js';

export function render(request: Request, response: Response, page: VNode): void {
  const url = new URL(ownPath(request.originalUrl), 'http://dashboard');
  const visit = { url, csrf: response.locals.csrf, notice: takeNotice(request, response) };
  response.type('html').send(`<!doctype html>${renderToString(h(Visit.Provider, { value: visit }, page))}`);
}

export function redirect(response: Response, path: unknown): void {
  response.redirect(303, ownPath(path));
}
