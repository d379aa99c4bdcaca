import { describeStored } from '../../sources/interpret.js';
import type { SourceRegistry } from '../../sources/registry.js';
import { codeOf, inTransaction, type Pool, type Sql } from '../db/database.js';
import { queueForIndexing, type StoredDelivery, writeIndex } from './backfill.js';
import { noteStoredEvents } from './catch-up.js';

// Shorter than the time that Postgres takes to notice a deadlock. So in a deadlock the indexer fails, and not intake.
const LOCK_WAIT_MS = 500;
const LOCK_NOT_AVAILABLE = '55P03';

function describe(registry: SourceRegistry, delivery: StoredDelivery) {
  const { source: name, type, body } = delivery;
  const source = registry.get(name);
  return { ...delivery, ...(source && body && describeStored(source, body, type?.slice(name.length + 1))) };
}

/** Does for the stored deliveries that `take` gives what intake does for new ones. Returns whether there were any. */
export async function indexStored(
  pool: Pool,
  registry: SourceRegistry,
  take: (sql: Sql, sources: string[]) => Promise<StoredDelivery[]>,
): Promise<boolean> {
  try {
    return await inTransaction(pool, async (sql) => {
      await sql.query(`set local lock_timeout = ${LOCK_WAIT_MS}`);
      const sources = [...registry.keys(), 'app', 'inbox'];
      const taken = await take(sql, sources);
      if (taken.length === 0) return false;
      // This process cannot read the deliveries whose source's module or encryption key it lacks. They wait for another process.
      const unreadable = taken
        .filter(({ source, lacksKey }) => lacksKey || !sources.includes(source))
        .map(({ id }) => id);
      if (unreadable.length > 0) await queueForIndexing(sql, unreadable);
      // The refs of an emitted event came with its emit, and cannot be read from its body again.
      const described = taken
        .filter(({ source, lacksKey }) => registry.has(source) && !lacksKey)
        .map((each) => describe(registry, each));
      await writeIndex(sql, described);
      await noteStoredEvents(
        sql,
        registry,
        described.filter(({ indexed }) => !indexed),
      );
      return true;
    });
  } catch (error) {
    if (codeOf(error) === LOCK_NOT_AVAILABLE) return false;
    throw error;
  }
}
