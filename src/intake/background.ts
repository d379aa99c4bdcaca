import type { Settings } from '../config.js';
import { type Loop, repeat, until } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Database } from '../store/db/database.js';
import { checkSources, emitSourceRejecting, emitSourceSilent } from '../store/events/activity.js';
import { expireUnverified } from '../store/events/unverified.js';
import type { Logger } from '../telemetry/log.js';
import type { DeliveryStats } from './delivery-stats.js';
import type { HandlerGate } from './handler-gate.js';
import type { CompiledSource } from './receiver.js';
import { Reverifier } from './unverified/reverifier.js';
import type { UnverifiedWriter } from './unverified/writer.js';
import type { WrongPaths } from './wrong-paths.js';

const MAX_UNVERIFIED_DAYS = 7;
// This check is the only query that an idle intake makes more often than once a minute.
const CHECK_SOURCES_MS = 2_500;
const EXPIRE_MS = 60_000;

export const keepUnverifiedSeconds = ({ retentionDays = MAX_UNVERIFIED_DAYS }: Settings) =>
  Math.min(retentionDays, MAX_UNVERIFIED_DAYS) * 86_400;

interface Deps {
  registry: SourceRegistry;
  settings: Settings;
  database: Database;
  log: Logger;
}

interface Parts {
  sources: ReadonlyMap<string, CompiledSource>;
  gate: HandlerGate;
  stats: DeliveryStats;
  unverified: UnverifiedWriter;
  wrongPaths: WrongPaths;
}

/** One query asks about all sources. Further queries are made only for a source that has something to do. */
function sourcesPass({ registry, settings, database, log }: Deps, { sources, gate, stats }: Parts) {
  const keepSeconds = keepUnverifiedSeconds(settings);
  const reverifiers = new Map(
    [...sources]
      .filter(([, { verifier }]) => verifier.keyIds.length > 0)
      .map(([name, compiled]) => [name, new Reverifier(name, compiled, database.admin, stats, log)]),
  );
  let expireAt = 0;

  return async (): Promise<boolean> => {
    if (performance.now() >= expireAt) {
      // Set first, so that an expiry that keeps failing does not stop the later passes.
      expireAt = performance.now() + Math.min(keepSeconds * 100, EXPIRE_MS);
      await expireUnverified(database.admin, keepSeconds);
    }
    if (!(await gate.isOpen())) return false;
    const watched = [...registry].map(([source, { quietMs }]) => ({
      source,
      triedUpTo: reverifiers.get(source)?.triedUpTo,
      quietSeconds: quietMs ? quietMs / 1000 : undefined,
    }));
    const found = await checkSources(database.queue, watched);
    for (const { source, isSilent, quietSeconds } of found)
      if (isSilent) await emitSourceSilent(database.queue, source, quietSeconds);
    // One page for each source, so that a long backlog in one source does not hold up the others.
    let hasMore = false;
    for (const { source, hasUntried } of found)
      if (hasUntried && (await reverifiers.get(source)?.verifyNextPage())) hasMore = true;
    return hasMore;
  };
}

/** Intake's three loops. Every replica runs them, with no leader. Stopping saves what is still in memory. */
export function startBackground(deps: Deps, parts: Parts): Loop {
  const { database, log } = deps;
  const { gate, stats, unverified, wrongPaths } = parts;

  async function saveCounts(): Promise<void> {
    const refusing = await stats.save(database.queue);
    if (refusing.length > 0 && (await gate.isOpen())) {
      // The event counts the stored unverified deliveries, so it waits for those that are still in memory.
      await until(() => unverified.isIdle, 1_000);
      await emitSourceRejecting(database.queue, refusing);
    }
    await wrongPaths.save(database.queue);
  }

  // The first two loops make no query while there is nothing to write.
  const storing = repeat('store unverified deliveries', 100, log, () => unverified.pass());
  const counting = repeat('save delivery counts', 1_000, log, saveCounts);
  const checking = repeat('check sources', CHECK_SOURCES_MS, log, sourcesPass(deps, parts));

  return {
    async stop() {
      await Promise.allSettled([
        storing.stop().then(() => unverified.flush()),
        Promise.all([counting.stop(), checking.stop()]).then(saveCounts),
      ]);
    },
  };
}
