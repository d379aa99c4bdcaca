import express, { type Express, type IRouter, type Request, type RequestHandler } from 'express';
import { hideUrlToken } from '../../telemetry/tracing.js';
import { NOT_FOUND, STOPPING, send, UNKNOWN_SOURCE } from '../answers.js';
import { answerAndDiscard, type Intake } from '../intake.js';
import { PROBE_HEADER } from '../probe.js';
import { addressReader, type Destination, shownPath } from './paths.js';

function hideToken({ source, token }: Destination): void {
  if (token !== undefined) hideUrlToken(`/webhooks/${source}/REDACTED`);
}

const exists = (intake: Intake, { source, token }: Destination) =>
  token === undefined || intake.sources.get(source)?.verifier.takesToken;

const pathShown = (intake: Intake, { baseUrl, path }: Request) =>
  shownPath(baseUrl + path, (name) => intake.sources.has(name.toLowerCase()));

/**
 * For a user's own app: takes `/webhooks/<source>` for these sources, and passes on everything else.
 * `intake` returns nothing until the inbox has started.
 */
export function addWebhookRoute(router: IRouter, intake: () => Intake | undefined, sources: Iterable<string>): void {
  const addressOf = addressReader(sources);
  router.use((request, response, next) => {
    const address = addressOf(request.path);
    const started = intake();
    if (address?.usual) {
      hideToken(address);
      if (!started) return send(response, STOPPING);
      if (exists(started, address)) return started.handle(address, request, response);
    }
    if (started && request.method === 'POST' && /webhook/i.test(request.path)) {
      const path = pathShown(started, request);
      response.once('finish', () => response.statusCode === 404 && started.wrongPaths.add(path, request));
    }
    return next();
  });
}

/** No app shares the public port, so `/webhooks/<source>` is taken under any prefix, such as `/api`. */
function takeDeliveries(intake: Intake): RequestHandler {
  const addressOf = addressReader(intake.sources.keys());
  return (request, response, next) => {
    const address = addressOf(request.path);
    if (!address || !exists(intake, address)) return next();
    hideToken(address);
    return intake.handle(address, request, response);
  };
}

function refuseWrongPaths(intake: Intake): RequestHandler {
  return (request, response, next) => {
    const path = pathShown(intake, request);
    hideUrlToken(path);
    if (request.headers[PROBE_HEADER]) return answerAndDiscard(request, response, UNKNOWN_SOURCE);
    const isDelivery = intake.wrongPaths.add(path, request) || /^\/webhooks\/[^/]/.test(request.path);
    return isDelivery ? answerAndDiscard(request, response, intake.refuseUnknown()) : next();
  };
}

/**
 * What the public port serves. A worker takes no deliveries, but has health checks too.
 * `adminRoutes` come after the deliveries, so that `ADMIN_PATH=/api` does not hide `/api/webhooks/<source>`.
 */
export function createPublicApp(intake: Intake, receives: boolean, adminRoutes?: RequestHandler): Express {
  const app = express().disable('x-powered-by');
  if (receives) app.use(takeDeliveries(intake));
  if (adminRoutes) app.use(adminRoutes);
  if (receives) app.use(refuseWrongPaths(intake));
  app.get('/healthz', (_request, response) => send(response, { status: 200, body: '{"status":"alive"}' }));
  app.get('/readyz', async (_request, response) => {
    send(response, (await intake.notReadyReason()) ?? { status: 200, body: '{"status":"ready"}' });
  });
  app.use((request, response) => answerAndDiscard(request, response, NOT_FOUND));
  return app;
}
