import express, { type Express } from 'express';
import type { Metrics } from '../telemetry/metrics.js';
import { bearerActor, createApiRouter } from './api.js';
import { createDashboard } from './dashboard/routes.js';
import { createSignIn } from './dashboard/sign-in.js';
import { protectiveHeaders } from './headers.js';
import { metricsRoute } from './metrics-route.js';
import { tokensOf } from './token.js';

export type AdminDeps = Parameters<typeof createApiRouter>[0] & Parameters<typeof tokensOf>[0] & { metrics: Metrics };

/** What the admin port serves. */
export function createAdminApp(admin: AdminDeps): Express {
  const tokens = tokensOf(admin);
  const app = express().disable('etag').use(protectiveHeaders);
  app.get('/metrics', metricsRoute(admin, admin.metrics));
  app.use('/api', createApiRouter(admin, bearerActor(tokens)));
  if (Object.keys(tokens).length > 0) app.use(createDashboard(admin, createSignIn(admin, tokens)));
  app.use((_request, response) =>
    response.status(404).type('text').send('Set ADMIN_TOKEN to turn on the dashboard.\n'),
  );
  return app;
}
