import express, { type Express } from 'express';
import helmet from 'helmet';
import type { Settings } from '../config.js';
import type { Logger } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import { createApi } from './api.js';
import { createDashboard } from './dashboard/routes.js';
import { createSignIn } from './dashboard/sign-in.js';
import { metricsRoute } from './metrics-route.js';
import type { Admin } from './operations/context.js';

// The dashboard has no scripts at all, so none could run even if a payload did reach a page as markup.
const POLICY = {
  defaultSrc: ["'none'"],
  styleSrc: ["'self'"],
  imgSrc: ["'self'"],
  formAction: ["'self'"],
  baseUri: ["'none'"],
  frameAncestors: ["'none'"],
};

export function createAdminApp(admin: Admin & { settings: Settings; metrics: Metrics; log: Logger }): Express {
  const { metrics, log } = admin;
  const token = admin.settings.adminToken;
  const app = express().disable('etag');
  app.use(
    helmet({ contentSecurityPolicy: { useDefaults: false, directives: POLICY }, strictTransportSecurity: false }),
  );
  app.use((_request, response, next) => {
    response.set('cache-control', 'no-store');
    next();
  });
  app.get('/metrics', metricsRoute(admin, metrics));
  app.use('/api', createApi(admin, token, log));
  if (token) app.use(createDashboard(admin, createSignIn(admin.database.admin, [['admin', token]])));
  else
    app.use((_request, response) =>
      response.status(404).type('text').send('Set ADMIN_TOKEN to turn on the dashboard.\n'),
    );
  return app;
}
