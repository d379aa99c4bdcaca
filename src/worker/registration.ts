import { randomUUID } from 'node:crypto';
import type { CheckedHandler } from '../handlers/check.js';
import { type IdentifiedHandler, identify, renameWarnings } from '../handlers/identity.js';
import { heartbeatMs, type Loop, repeat } from '../runtime/async.js';
import { type Database, exclusively, type Sql, whenLockIsFree } from '../store/db/database.js';
import { renewFunctions } from '../store/db/functions.js';
import { holdKeys } from '../store/encryption/stored-keys.js';
import { makeOwedJobs } from '../store/jobs/owed-jobs.js';
import { mergeHandler, readStoredHandlers, registerHandlers, subscribe } from '../store/jobs/subscriptions.js';
import type { Logger } from '../telemetry/log.js';

// A silent process may only be cut off from the database, so its subscriptions are kept this long. `status` reports a job
// that no process takes, but nothing reports a job that was never made.
const KEPT_SECONDS = 3_600;

export interface Registration {
  handlers: IdentifiedHandler[];
  heartbeat: Loop;
}

/** Makes every replica's intake create jobs for these handlers. `runs` is false for a receiver. */
export async function register(
  database: Database,
  checked: CheckedHandler[],
  { runs, leaseSeconds, log }: { runs: boolean; leaseSeconds: number; log: Logger },
): Promise<Registration> {
  const process = randomUUID();
  let handlers: IdentifiedHandler[] = [];
  // A receiver adds its subscriptions only when it starts. Otherwise its next heartbeat would undo an operator's `forget`.
  const renew = (sql: Sql, keptSeconds: number, runningSeconds: number, adds = runs) =>
    subscribe(sql, process, handlers, { keptSeconds, runningSeconds: runs ? runningSeconds : null, adds });

  for (const warning of renameWarnings(checked, await readStoredHandlers(database.queue))) log.warn(warning);
  const onWait = () => log.info('The start waits for an open transaction, such as one that called inbox.emit().');
  for (;;) {
    const merges = await exclusively(database.handlers, 'register', async (sql) => {
      handlers = identify(checked, await readStoredHandlers(sql));
      const needed = handlers.flatMap(({ id, toMerge }) => toMerge.map((other) => ({ id, other })));
      if (needed.length > 0) return needed;
      await registerHandlers(sql, handlers);
      await renew(sql, KEPT_SECONDS, leaseSeconds, true);
      return [];
    });
    if (merges.length === 0) break;
    // A merge can take long, and only the handlers' pool has no limit on a statement's time.
    for (const { id, other } of merges) await whenLockIsFree(() => mergeHandler(database.handlers, id, other), onWait);
  }
  if (runs && handlers.length > 0) await makeOwedJobs(database.handlers, onWait);

  const loop = repeat('send the heartbeat', heartbeatMs(leaseSeconds), log, async () => {
    await renew(database.queue, KEPT_SECONDS, leaseSeconds);
    await holdKeys(database.queue, leaseSeconds);
    await renewFunctions(database.queue);
  });
  const stop = () =>
    loop
      .stop()
      .then(() => renew(database.queue, 0, 0))
      .then(() => holdKeys(database.queue, 0))
      .catch(() => {});
  return { handlers, heartbeat: { stop } };
}
