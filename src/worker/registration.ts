import { randomUUID } from 'node:crypto';
import { heartbeatMs, type Loop, repeat } from '../runtime/async.js';
import type { Sql } from '../store/db/database.js';
import { registerHandlers, type Subscription, subscribe } from '../store/jobs/subscriptions.js';
import type { Logger } from '../telemetry/log.js';

// A process that falls silent may only be cut off. Jobs that nobody takes are reported, but jobs never made are not.
const KEPT_SECONDS = 3_600;

/** Makes every replica's intake create jobs for these handlers. `runs` is false for a receiver. */
export async function register(
  sql: Sql,
  handlers: Subscription[],
  runs: boolean,
  leaseSeconds: number,
  log: Logger,
): Promise<Loop> {
  const process = randomUUID();
  const renew = (keptSeconds: number, runningSeconds: number) =>
    subscribe(sql, process, handlers, { keptSeconds, runningSeconds: runs ? runningSeconds : null });
  const heartbeat = () => renew(KEPT_SECONDS, leaseSeconds);
  await registerHandlers(sql, handlers);
  await heartbeat();
  const loop = repeat('renew subscriptions', heartbeatMs(leaseSeconds), log, heartbeat);
  return {
    stop: () =>
      loop
        .stop()
        .then(() => renew(0, 0))
        .catch(() => {}),
  };
}
