import { setTimeout as sleep } from 'node:timers/promises';
import { type Loop, repeat } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Database } from '../store/db/database.js';
import { readBacklog, takeHistory, takeQueued } from '../store/events/backfill.js';
import { indexStored } from '../store/events/indexing.js';
import type { Logger } from '../telemetry/log.js';

const EVERY_MS = 3_000;
// After a step, the indexer rests twice as long as it worked. So it slows down when the database is busy.
const REST_FACTOR = 2;
// A longer rest would delay a shutdown.
const MAX_REST_MS = 500;

/** Writes the refs that intake has not written: those of large runs, and those of deliveries that 0.1.0 stored. */
export function startIndexer(deps: { database: Database; registry: SourceRegistry; log: Logger }): Loop {
  const { database, registry, log } = deps;
  async function step(): Promise<boolean> {
    const backlog = await readBacklog(database.admin);
    if (!backlog) return false;
    const queued =
      backlog.recent > 0 &&
      (await indexStored(database.admin, registry, (sql, sources) => takeQueued(sql, false, sources)));
    const history = backlog.before !== null && (await indexStored(database.admin, registry, takeHistory));
    return queued || history;
  }
  return repeat('index stored deliveries', EVERY_MS, log, async () => {
    const startedAt = performance.now();
    const more = await step();
    if (more) await sleep(Math.min((performance.now() - startedAt) * REST_FACTOR, MAX_REST_MS));
    return more;
  });
}
