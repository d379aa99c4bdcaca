import { type Loop, repeat } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Database } from '../store/db/database.js';
import { readBacklog, takeHistory, takeQueued } from '../store/events/backfill.js';
import { indexStored } from '../store/events/indexing.js';
import type { Logger } from '../telemetry/log.js';
import { paced } from './pace.js';

const EVERY_MS = 1_000;

/** Indexes what intake has not: history from before the upgrade, an older replica's deliveries, and large runs. */
export function startIndexer(deps: { database: Database; registry: SourceRegistry; log: Logger }): Loop {
  const { database, registry, log } = deps;
  async function pass(): Promise<boolean> {
    const backlog = await readBacklog(database.admin);
    if (!backlog) return false;
    const queued = backlog.recent > 0 && (await indexStored(database.admin, registry, (sql) => takeQueued(sql, false)));
    const history = backlog.before !== null && (await indexStored(database.admin, registry, takeHistory));
    return queued || history;
  }
  return repeat('index stored deliveries', EVERY_MS, log, paced(pass));
}
