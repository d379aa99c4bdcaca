// Requests and answers in the form of node:http, which Express, Fastify and NestJS are built on.
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Headers } from '../../sources/signature.js';
import { type Answer, send } from '../answers.js';
import { closeAfterLinger, type HttpRequest } from './request.js';

/** The fields that frameworks add. */
type HostRequest = IncomingMessage & { originalUrl?: string; rawBody?: unknown; body?: unknown };

function keptBytes({ rawBody, body }: HostRequest): Buffer | undefined {
  // A decoder puts U+FFFD in place of bytes that are not UTF-8. Only text without it gives the same bytes back.
  if (typeof rawBody === 'string' && !rawBody.includes('\ufffd')) return Buffer.from(rawBody);
  return [rawBody, body].find(Buffer.isBuffer);
}

export function fromNode(request: HostRequest): HttpRequest {
  const kept = keptBytes(request);
  return {
    method: request.method,
    // Express removes the path at which a handler is mounted from `url`.
    url: request.originalUrl ?? request.url ?? '',
    headers: request.headers as Headers,
    isConsumed: !kept && (request.readableDidRead || request.readableEnded),
    body: () => kept ?? request,
  };
}

export function answerAndDiscard(request: IncomingMessage, response: ServerResponse, answer: Answer): void {
  // When the inbox is mounted in an app, the app's own timeout may have answered first.
  if (!response.headersSent) send(response, answer);
  if (!request.readableEnded && !request.destroyed) closeAfterLinger(request.resume());
}
