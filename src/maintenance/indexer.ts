import { setTimeout as sleep } from 'node:timers/promises';
import { type Loop, repeat } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Database } from '../store/db/database.js';
import { readBacklog, takeHistory, takeQueued } from '../store/events/backfill.js';
import { indexStored } from '../store/events/indexing.js';
import type { Logger } from '../telemetry/log.js';

const EVERY_MS = 1_000;
// It rests for twice as long as it works, so it slows down by itself when live traffic needs the database.
const REST_FACTOR = 2;

/** Indexes what intake has not: history from before the upgrade, an older replica's deliveries, and large runs. */
export function startIndexer(deps: { database: Database; registry: SourceRegistry; log: Logger }): Loop {
  const { database, registry, log } = deps;
  return repeat('index stored deliveries', EVERY_MS, log, async () => {
    const backlog = await readBacklog(database.admin);
    if (!backlog) return false;
    const startedAt = performance.now();
    const queued = backlog.recent > 0 && (await indexStored(database.admin, registry, (sql) => takeQueued(sql, false)));
    const history = backlog.before !== null && (await indexStored(database.admin, registry, takeHistory));
    await sleep(Math.min((performance.now() - startedAt) * REST_FACTOR, EVERY_MS / 2));
    return queued || history;
  });
}
