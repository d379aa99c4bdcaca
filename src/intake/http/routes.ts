import express, { type Express, type RequestHandler } from 'express';
import { hideUrlToken } from '../../telemetry/tracing.js';
import { type Answer, NOT_FOUND, send, UNKNOWN_SOURCE } from '../answers.js';
import type { Intake } from '../intake.js';
import { PROBE_HEADER } from '../probe.js';
import { answerAndDiscard, fromNode } from './node.js';
import { type Destination, shownPath } from './paths.js';
import { type HttpRequest, pathOf } from './request.js';

export function hideToken({ source, token }: Destination): void {
  if (token !== undefined) hideUrlToken(`/webhooks/${source}/REDACTED`);
}

export const pathShown = (intake: Intake, { url }: HttpRequest): string =>
  shownPath(pathOf(url), (name) => intake.sources.has(name.toLowerCase()));

/** The answer, if `address` is one at which the inbox takes deliveries. */
export function takeDelivery(
  intake: Intake,
  request: HttpRequest,
  address: Destination | undefined,
): Promise<Answer> | undefined {
  if (!address) return undefined;
  hideToken(address);
  const exists = address.token === undefined || intake.sources.get(address.source)?.verifier.takesToken;
  return exists ? intake.answer(address, request) : undefined;
}

/** The refusal, if a request to a path that names no source looks like a delivery. */
export function refuseWrongPath(intake: Intake, request: HttpRequest): Answer | undefined {
  const path = pathShown(intake, request);
  hideUrlToken(path);
  if (request.headers[PROBE_HEADER]) return UNKNOWN_SOURCE;
  const isDelivery = intake.wrongPaths.add(path, request) || /^\/webhooks\/[^/]/.test(pathOf(request.url));
  return isDelivery ? intake.refuseUnknown() : undefined;
}

/** Passes on the requests for which `answerOf` has no answer. */
function handlerOf(answerOf: (request: HttpRequest) => Answer | Promise<Answer> | undefined): RequestHandler {
  return async (request, response, next) => {
    const answer = answerOf(fromNode(request));
    return answer ? answerAndDiscard(request, response, await answer) : next();
  };
}

/**
 * What the public port serves. A worker takes no deliveries, but has health checks too.
 * No app shares that port, so `/webhooks/<source>` is taken under any prefix, such as `/api`.
 * `adminRoutes` come after the deliveries, so that `ADMIN_PATH=/api` does not hide `/api/webhooks/<source>`.
 */
export function createPublicApp(intake: Intake, receives: boolean, adminRoutes?: RequestHandler): Express {
  const app = express().disable('x-powered-by');
  if (receives) app.use(handlerOf((request) => takeDelivery(intake, request, intake.addressOf(pathOf(request.url)))));
  if (adminRoutes) app.use(adminRoutes);
  if (receives) app.use(handlerOf((request) => refuseWrongPath(intake, request)));
  app.get('/healthz', (_request, response) => send(response, { status: 200, body: '{"status":"alive"}' }));
  app.get('/readyz', async (_request, response) => {
    send(response, (await intake.notReadyReason()) ?? { status: 200, body: '{"status":"ready"}' });
  });
  app.use((request, response) => answerAndDiscard(request, response, NOT_FOUND));
  return app;
}
