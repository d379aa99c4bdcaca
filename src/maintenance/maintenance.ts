import type { Settings } from '../config.js';
import { type Loop, repeat } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import { expireAudit } from '../store/audit-retention.js';
import type { Database } from '../store/db/database.js';
import { dropOldCounts } from '../store/events/activity.js';
import { timeOutGroups } from '../store/events/groups.js';
import { expireEvents, expireHeld } from '../store/events/retention.js';
import { dropExpiredPermits } from '../store/jobs/partitions.js';
import { withAdminLock } from '../store/jobs/replay.js';
import type { Logger } from '../telemetry/log.js';
import { startIndexer } from './indexer.js';

const BATCH = 500;
const AUDIT_ROWS_PER_BATCH = 5_000;
const PERMITS_PER_BATCH = 5_000;
const HOUR_MS = 3_600_000;

/** Every ten minutes, or ten times in the retention period if that is more often. */
const retentionEveryMs = (days: number) => Math.max(1_000, Math.min(10 * 60_000, (days * 86_400_000) / 10));

function bodiesPass({ admin }: Database, days: number | undefined): () => Promise<boolean> {
  let afterId: string | undefined;
  return async () => {
    if (afterId === undefined) await dropOldCounts(admin);
    if (!days) return false;
    return withAdminLock(admin, async (sql) => {
      const held = await expireHeld(sql, days, BATCH);
      afterId = await expireEvents(sql, days, afterId ?? '0', BATCH);
      return afterId !== undefined || held === BATCH;
    });
  };
}

function retentionPass(database: Database, { retentionDays, auditRetentionDays }: Settings): () => Promise<boolean> {
  const expireBodies = bodiesPass(database, retentionDays);
  let isPruningAudit = false;
  return async () => {
    // A walk over the bodies starts from the oldest event, so it is not started again for each batch of the audit.
    if (!isPruningAudit && (await expireBodies())) return true;
    // If this batch fails, the next pass begins with the bodies again.
    isPruningAudit = false;
    if (auditRetentionDays)
      isPruningAudit = await withAdminLock(database.admin, (sql) =>
        expireAudit(sql, auditRetentionDays, AUDIT_ROWS_PER_BATCH),
      );
    return isPruningAudit;
  };
}

/** Every replica runs these loops. They are safe to run in several replicas at once, so there is no leader. */
export function startMaintenance(deps: {
  database: Database;
  settings: Settings;
  registry: SourceRegistry;
  log: Logger;
}): Loop[] {
  const { database, settings, log } = deps;
  const { groupTimeoutSeconds, retentionDays } = settings;
  const expireSome = async () => {
    const groups = await timeOutGroups(database.queue, groupTimeoutSeconds, BATCH);
    const permits = await dropExpiredPermits(database.queue, PERMITS_PER_BATCH);
    return groups === BATCH || permits === PERMITS_PER_BATCH;
  };
  return [
    startIndexer(deps),
    repeat('expire groups and permits', Math.min(groupTimeoutSeconds * 250, 10_000), log, expireSome),
    repeat(
      'apply retention',
      retentionDays ? retentionEveryMs(retentionDays) : HOUR_MS,
      log,
      retentionPass(database, settings),
    ),
  ];
}
