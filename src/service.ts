import { createServer, type Server } from 'node:http';
import { createAdminApp } from './admin/app.js';
import { startHousekeeping } from './admin/housekeeping.js';
import type { Settings } from './config.js';
import { Intake } from './intake/intake.js';
import type { Keys } from './intake/receiver.js';
import { closeServer, listen } from './listen.js';
import type { Logger } from './log.js';
import { createMetrics } from './metrics.js';
import { type Loop, stopLoops } from './repeat.js';
import type { Catalog } from './sources/catalog.js';
import type { Database } from './store/database.js';
import { migrate } from './store/migrate.js';
import { type CheckedHandler, unlistedTypeWarnings } from './worker/check-handlers.js';
import { register } from './worker/registration.js';
import { Worker } from './worker/worker.js';

export interface Blueprint {
  settings: Settings;
  catalog: Catalog;
  keys: Keys;
  handlers: CheckedHandler[];
  log: Logger;
}

export interface Service {
  intake: Intake;
  worker: Worker;
  /** Opens the admin port, and returns its URL. */
  listenForAdmin(): Promise<string>;
  /** Also closes the database. */
  stop(): Promise<void>;
}

/** Migrates, then wires and starts the parts. It takes over `database`. */
export async function startService(
  { settings, catalog, keys, handlers, log }: Blueprint,
  database: Database,
): Promise<Service> {
  const { role, leaseSeconds, maxBodyBytes } = settings;
  const metrics = createMetrics();
  const worker = new Worker(handlers, database, log, metrics, leaseSeconds);
  const loops: Loop[] = [];
  for (const warning of unlistedTypeWarnings(handlers, catalog)) log.warn(warning);
  try {
    for (const migration of await migrate(database)) log.debug({ migration }, 'migrated');
    if (role === 'receiver') loops.push(await register(database.queue, handlers, false, leaseSeconds, log));
    else await worker.start();
  } catch (error) {
    await database.close();
    throw error;
  }

  const handOver = role === 'all' ? worker.handover.bind(worker) : undefined;
  const intake = new Intake({ catalog, keys, maxBodyBytes, leaseSeconds, handOver }, database, log, metrics);
  loops.push(...startHousekeeping(database, settings, log));
  let adminServer: Server | undefined;

  return {
    intake,
    worker,
    listenForAdmin() {
      const keyed = role === 'worker' ? undefined : new Set(keys.keys());
      adminServer = createServer(createAdminApp({ database, catalog, keyed }, settings.adminToken, metrics, log));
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
