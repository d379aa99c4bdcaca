import type { Settings } from '../config.js';
import { type Loop, repeat, until } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Database } from '../store/db/database.js';
import { announceRefusals, announceSilence } from '../store/events/activity.js';
import { expireUnverified } from '../store/events/unverified.js';
import type { Logger } from '../telemetry/log.js';
import type { DeliveryStats } from './delivery-stats.js';
import type { CompiledSource } from './receiver.js';
import { Opener } from './unverified/opener.js';
import type { Sealer } from './unverified/sealer.js';
import type { WrongPaths } from './wrong-paths.js';

const MAX_SEALED_DAYS = 7;

export const sealedSeconds = ({ retentionDays = MAX_SEALED_DAYS }: Settings) =>
  Math.min(retentionDays, MAX_SEALED_DAYS) * 86_400;

/** Often enough to meet a limit of `ms` closely. */
const checkEveryMs = (ms: number) => Math.max(1_000, Math.min(ms / 10, 60_000));

interface Parts {
  sources: ReadonlyMap<string, CompiledSource>;
  stats: DeliveryStats;
  sealer: Sealer;
  wrongPaths: WrongPaths;
}

/** What intake does apart from any request. Each task is safe beside other replicas'. Stopping saves what is in memory. */
export function startBackground(
  deps: { registry: SourceRegistry; settings: Settings; database: Database; log: Logger },
  { sources, stats, sealer, wrongPaths }: Parts,
): Loop {
  const { registry, settings, database, log } = deps;
  const keepSeconds = sealedSeconds(settings);

  async function saveCounts(): Promise<void> {
    const refusing = await stats.save(database.queue);
    if (refusing.length > 0) {
      // So that the alert counts these refusals among the sealed.
      await until(() => sealer.isIdle, 1_000);
      await announceRefusals(database.queue, refusing);
    }
    await wrongPaths.save(database.queue);
  }

  const sealing = repeat('seal unverified deliveries', 100, log, () => sealer.pass());
  const counting = repeat('save delivery counts', 1_000, log, saveCounts);
  const others = [
    repeat('expire sealed deliveries', checkEveryMs(keepSeconds * 1000), log, () =>
      expireUnverified(database.admin, keepSeconds),
    ),
  ];
  for (const [name, compiled] of sources) {
    if (compiled.verifier.keyIds.length === 0) continue;
    const opener = new Opener(name, compiled, database.admin, stats, log);
    others.push(repeat(`verify sealed deliveries of ${name}`, 2_000, log, () => opener.pass()));
  }
  for (const [name, { quietMs }] of registry) {
    if (!quietMs) continue;
    const check = () => announceSilence(database.queue, name, quietMs / 1000);
    others.push(repeat(`watch ${name} for silence`, checkEveryMs(quietMs), log, check));
  }

  return {
    async stop() {
      await Promise.allSettled([
        sealing.stop().then(() => sealer.flush()),
        Promise.all([counting, ...others].map((loop) => loop.stop())).then(saveCounts),
      ]);
    },
  };
}
