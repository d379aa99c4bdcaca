import { type Loop, repeat } from '../runtime/async.js';
import { largest, smallest } from '../runtime/bigints.js';
import { type Database, inTransaction, type Sql } from '../store/db/database.js';
import { preferIndexes } from '../store/jobs/replay.js';
import { readSighting, resetStaleBounds, type Sighting, tightenBounds } from '../store/reports/missed.js';
import type { Logger } from '../telemetry/log.js';
import { paced } from './pace.js';

const EVERY_MS = 5_000;
// Five seconds. An event gets its id a moment before its transaction first writes, and so shows in a snapshot.
const ID_LEAD = 5_000_000_000n;

/**
 * Keeps a search for missed events short. It reads each handler's history once. After that it reads no events, since
 * none can be missed while the same subscriptions are there.
 */
export function startMissedBounds({ database, log }: { database: Database; log: Logger }): Loop {
  let seenSince = new Map<string, bigint>();
  let awaited: Sighting | undefined;
  let committedTo = 0n;

  /** From when on each of a handler's patterns has had a subscription that is still there. */
  function subscribedFrom(own: Sighting['subscriptions']): bigint {
    const since = (pattern: string) =>
      smallest(...own.filter((each) => each.pattern === pattern).map(({ row }) => seenSince.get(row) as bigint));
    return largest(...own.map(({ pattern }) => since(pattern)));
  }

  async function pass(): Promise<boolean> {
    const now = await readSighting(database.admin);
    if (!now) return false;
    seenSince = new Map(now.subscriptions.map(({ row }) => [row, seenSince.get(row) ?? now.id]));
    // An app's transaction may commit an event long after it got its id.
    awaited ??= now;
    if (now.xmin >= awaited.xmax) [committedTo, awaited] = [awaited.id - ID_LEAD, now];

    await resetStaleBounds(database.admin);
    let more = false;
    for (const handler of new Set(now.subscriptions.map((each) => each.handler))) {
      const own = now.subscriptions.filter((each) => each.handler === handler);
      const subscribed: [bigint, bigint] = [subscribedFrom(own), smallest(now.id, now.lastEventId + 1n)];
      const tighten = (sql: Sql) =>
        preferIndexes(sql).then(() => tightenBounds(sql, handler, { committedTo, subscribed }));
      if (await inTransaction(database.admin, tighten)) more = true;
    }
    return more;
  }

  return repeat('bound missed events', EVERY_MS, log, paced(pass));
}
