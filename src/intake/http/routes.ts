import express, { type ErrorRequestHandler, type Express, type IRouter } from 'express';
import { NOT_FOUND, STOPPING, send } from '../answers.js';
import type { Intake } from '../intake.js';

/** `intake` gives nothing while the inbox has not started. */
export function addWebhookRoute(router: IRouter, intake: () => Intake | undefined): void {
  router.all('/webhooks/:source', (request, response) => {
    const started = intake();
    if (started) return started.handle(request.params.source, request, response);
    return send(response, STOPPING);
  });
}

/** What the public port serves. A worker takes no deliveries, but has health checks too. */
export function createPublicApp(intake: Intake, receives: boolean): Express {
  const app = express().disable('x-powered-by');
  if (receives) addWebhookRoute(app, () => intake);
  app.get('/healthz', (_request, response) => send(response, { status: 200, body: '{"status":"alive"}' }));
  app.get('/readyz', async (_request, response) => {
    send(response, (await intake.notReadyReason()) ?? { status: 200, body: '{"status":"ready"}' });
  });
  app.use((_request, response) => send(response, NOT_FOUND));
  // The one error that Express can raise here is a path that does not decode.
  app.use(((_error, _request, response, _next) => send(response, NOT_FOUND)) as ErrorRequestHandler);
  return app;
}
