import { createServer, type Server } from 'node:http';
import { type AdminDeps, createAdminApp } from './admin/app.js';
import type { Settings } from './config.js';
import { type CheckedHandler, unknownFieldWarnings, unlistedTypeWarnings } from './handlers/check.js';
import { Intake } from './intake/intake.js';
import { startMaintenance } from './maintenance/maintenance.js';
import { jobsVacuum } from './maintenance/vacuum.js';
import { type Loop, repeat, stopLoops } from './runtime/async.js';
import { closeServer, listen } from './runtime/listen.js';
import type { Keys } from './sources/keys.js';
import type { SourceRegistry } from './sources/registry.js';
import { type Database, limitSilence } from './store/db/database.js';
import { migrate } from './store/db/migrate.js';
import { registerKeys } from './store/encryption/stored-keys.js';
import type { Logger } from './telemetry/log.js';
import { createMetrics } from './telemetry/metrics.js';
import { register } from './worker/registration.js';
import { Worker } from './worker/worker.js';

export interface ServiceConfig {
  settings: Settings;
  registry: SourceRegistry;
  keys: Keys;
  /** By source, the current one first. */
  urlTokens?: Keys;
  /** Tokens in addition to `settings.adminToken`, each under its variable, such as `VIEWER_TOKEN_SAM`. */
  adminTokens?: Readonly<Record<string, string>>;
  handlers: CheckedHandler[];
  log: Logger;
}

export interface Service {
  admin: AdminDeps;
  database: Database;
  intake: Intake;
  worker: Worker;
  /** Opens the admin port, and returns its URL. */
  listenForAdmin(): Promise<string>;
  /** Also closes the database. */
  stop(): Promise<void>;
}

/** Migrates, then wires and starts the parts. It takes over `database`. */
export async function startService(config: ServiceConfig, database: Database): Promise<Service> {
  const { settings, registry, keys, handlers, log } = config;
  const { role, leaseSeconds } = settings;
  const metrics = createMetrics();
  const worker = new Worker({ ...config, database, metrics });
  const loops: Loop[] = [];
  for (const warning of [...unknownFieldWarnings(handlers), ...unlistedTypeWarnings(handlers, registry)])
    log.warn(warning);
  limitSilence(database, leaseSeconds);
  try {
    for (const migration of await migrate(database, (news) => log.info(news))) log.debug({ migration }, 'migrated');
    await registerKeys(database.handlers, leaseSeconds);
    if (role === 'receiver')
      loops.push((await register(database, handlers, { runs: false, leaseSeconds, log })).heartbeat);
    else await worker.start();
  } catch (error) {
    await database.close();
    throw error;
  }

  if (role !== 'receiver')
    loops.push(repeat('vacuum jobs', () => (worker.isActive ? 1_000 : 10_000), log, jobsVacuum(database.queue)));

  const dispatcher = role === 'all' ? worker.dispatch : undefined;
  const deps = {
    ...config,
    database,
    metrics,
    dispatcher,
    sourcesWithSigningKey:
      role === 'worker' ? undefined : new Set([...keys.keys(), ...(config.urlTokens?.keys() ?? [])]),
  };
  const intake = new Intake(deps);
  loops.push(...startMaintenance(deps));
  let adminServer: Server | undefined;

  return {
    admin: deps,
    database,
    intake,
    worker,
    listenForAdmin() {
      adminServer = createServer(createAdminApp(deps));
      return listen(adminServer, settings.adminHost, settings.adminPort, 'ADMIN_PORT');
    },
    async stop() {
      const graceMs = settings.shutdownSeconds * 1000;
      await Promise.all([intake.stop(graceMs), role !== 'receiver' && worker.stop(graceMs), stopLoops(loops)]);
      if (adminServer) await closeServer(adminServer);
      await database.close();
    },
  };
}
