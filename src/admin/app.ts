import express, { type Express, type RequestHandler, Router } from 'express';
import type { Metrics } from '../telemetry/metrics.js';
import { bearerActor, createApiRouter } from './api.js';
import { createDashboard } from './dashboard/routes.js';
import { createSignIn } from './dashboard/sign-in.js';
import { protectiveHeaders } from './headers.js';
import { metricsRoute } from './metrics-route.js';
import { toProblem } from './problem.js';
import { tokensOf } from './token.js';

export type AdminDeps = Parameters<typeof createApiRouter>[0] & Parameters<typeof tokensOf>[0] & { metrics: Metrics };

function createApp(admin: AdminDeps, metricsGuards: RequestHandler[]): Express {
  const tokens = tokensOf(admin);
  const app = express().disable('etag').use(protectiveHeaders);
  app.get('/metrics', ...metricsGuards, metricsRoute(admin, admin.metrics));
  app.use('/api', createApiRouter(admin, bearerActor(tokens)));
  if (tokens.length > 0) app.use(createDashboard(admin, createSignIn(admin, tokens)));
  app.use((_request, response) =>
    response.status(404).type('text').send('Set ADMIN_TOKEN to turn on the dashboard.\n'),
  );
  return app;
}

/** What the admin port serves. That port is private, so its `/metrics` needs no token. */
export const createAdminApp = (admin: AdminDeps): Express => createApp(admin, []);

/** What the public port serves under `ADMIN_PATH`. Metrics hold only counts, so a viewer's token is enough for them. */
export function createPublicAdminRoutes(admin: AdminDeps, path: string): Router {
  const authenticate = bearerActor(tokensOf(admin));
  const requireToken: RequestHandler = (request, response, next) => {
    try {
      authenticate(request);
    } catch (error) {
      const { status, code, message } = toProblem(error, admin.log);
      return response.status(status).json({ error: { code, message } });
    }
    return next();
  };
  return Router().use(path, createApp(admin, [requireToken]));
}
