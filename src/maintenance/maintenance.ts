import type { Settings } from '../config.js';
import { type Loop, repeat } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Database } from '../store/db/database.js';
import { dropOldCounts } from '../store/events/activity.js';
import { timeOutGroups } from '../store/events/groups.js';
import { expireEvents, expireHeld } from '../store/events/retention.js';
import { withAdminLock } from '../store/jobs/replay.js';
import type { Logger } from '../telemetry/log.js';
import { startIndexer } from './indexer.js';

const BATCH = 500;

/** Every ten minutes, or more often if so little is kept that ten minutes would be much of it. */
const retentionEveryMs = (days: number) => Math.max(1_000, Math.min(10 * 60_000, (days * 86_400_000) / 10));

function retentionPass({ admin }: Database, days: number): () => Promise<boolean> {
  let afterId: string | undefined;
  return () =>
    withAdminLock(admin, async (sql) => {
      const held = await expireHeld(sql, days, BATCH);
      afterId = await expireEvents(sql, days, afterId ?? '0', BATCH);
      return afterId !== undefined || held === BATCH;
    });
}

/** Sweeps that every replica runs. Each is safe beside its twins, so there is no leader. */
export function startMaintenance(deps: {
  database: Database;
  settings: Settings;
  registry: SourceRegistry;
  log: Logger;
}): Loop[] {
  const { database, settings, log } = deps;
  const { groupTimeoutSeconds, retentionDays } = settings;
  const groupsEveryMs = Math.min(groupTimeoutSeconds * 250, 10_000);
  return [
    startIndexer(deps),
    repeat(
      'time out groups',
      groupsEveryMs,
      log,
      async () => (await timeOutGroups(database.queue, groupTimeoutSeconds, BATCH)) === BATCH,
    ),
    repeat('drop old counts', 3_600_000, log, () => dropOldCounts(database.queue)),
    ...(retentionDays
      ? [repeat('erase old bodies', retentionEveryMs(retentionDays), log, retentionPass(database, retentionDays))]
      : []),
  ];
}
