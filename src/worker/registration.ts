import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import type { CheckedHandler } from '../handlers/check.js';
import { type IdentifiedHandler, identify, renameWarnings } from '../handlers/identity.js';
import { heartbeatMs, type Loop, repeat } from '../runtime/async.js';
import { type Database, exclusively, type Sql } from '../store/db/database.js';
import { awaitFirstWorkers, joinFirstWorkers, leaveFirstWorkers, makeFirstJobs } from '../store/jobs/first-workers.js';
import { withAdminLock } from '../store/jobs/replay.js';
import { mergeHandler, readStoredHandlers, registerHandlers, subscribe } from '../store/jobs/subscriptions.js';
import type { Logger } from '../telemetry/log.js';

// A process that falls silent may only be cut off. Jobs that nobody takes are reported, but jobs never made are not.
const KEPT_SECONDS = 3_600;
// Longer than a delivery's commit can take.
const LAST_COMMIT_MS = 10_000;

export interface Registration {
  handlers: IdentifiedHandler[];
  loops: Loop[];
}

/** If these handlers are among the first, makes their jobs for what receivers stored before there were any. */
async function makeJobsOfEarlierEvents(
  { queue }: Database,
  handlers: IdentifiedHandler[],
  log: Logger,
): Promise<Loop[]> {
  const ids = handlers.map(({ id }) => id);
  const first = ids.length > 0 ? await joinFirstWorkers(queue, ids) : undefined;
  if (!first) return [];
  const own = handlers.filter(({ id }) => first.handlers.includes(id));
  async function makeJobs(fromId: string | undefined): Promise<void> {
    for (let next = fromId; next && own.length > 0; ) {
      const from: string = next;
      next = await withAdminLock(queue, (sql) => makeFirstJobs(sql, own, from));
    }
  }
  await makeJobs(first.fromId);

  // Once more, for a commit that began before the subscriptions existed and had not ended by the first time.
  const againAt = performance.now() + LAST_COMMIT_MS;
  let madeAgain = false;
  const loop: Loop = repeat('make the jobs of earlier events', 1_000, log, async () => {
    if (performance.now() < againAt) return;
    if (!madeAgain) await makeJobs(first.fromId);
    madeAgain = true;
    if (await leaveFirstWorkers(queue, ids)) void loop.stop();
  });
  return [loop];
}

/** Makes every replica's intake create jobs for these handlers. `runs` is false for a receiver. */
export async function register(
  database: Database,
  checked: CheckedHandler[],
  { runs, leaseSeconds, log }: { runs: boolean; leaseSeconds: number; log: Logger },
): Promise<Registration> {
  const process = randomUUID();
  let handlers: IdentifiedHandler[] = [];
  const renew = (sql: Sql, keptSeconds: number, runningSeconds: number) =>
    subscribe(sql, process, handlers, { keptSeconds, runningSeconds: runs ? runningSeconds : null });

  // A merge can take long, and the handlers' pool is the one with no limit on a statement's time.
  await exclusively(database.handlers, 'register', async (sql) => {
    const stored = await readStoredHandlers(sql);
    for (const warning of renameWarnings(checked, stored)) log.warn(warning);
    for (const { id, toMerge } of identify(checked, stored))
      for (const other of toMerge) await mergeHandler(sql, id, other);
    handlers = identify(checked, await readStoredHandlers(sql));
    await registerHandlers(sql, handlers);
    await renew(sql, KEPT_SECONDS, leaseSeconds);
    if (!runs) await awaitFirstWorkers(sql);
  });
  const loops = await makeJobsOfEarlierEvents(database, handlers, log);

  const heartbeat = repeat('renew subscriptions', heartbeatMs(leaseSeconds), log, () =>
    renew(database.queue, KEPT_SECONDS, leaseSeconds),
  );
  const stop = () =>
    heartbeat
      .stop()
      .then(() => renew(database.queue, 0, 0))
      .catch(() => {});
  return { handlers, loops: [...loops, { stop }] };
}
