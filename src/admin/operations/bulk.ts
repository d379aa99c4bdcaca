import * as z from 'zod';
import type { Sql } from '../../store/db/database.js';
import { eraseEvents, eraseHeld } from '../../store/events/erasure.js';
import { replayDead, replayDone, replayMissed, withAdminLock, withBodies } from '../../store/jobs/replay.js';
import { findHeld, findJobs, type Position } from '../../store/reports/listings.js';
import { readHeld } from '../../store/reports/records.js';
import { badRequest, Problem } from '../problem.js';
import type { Admin } from './context.js';
import { eventFinder } from './events.js';
import { type Filter, filterRule } from './filter.js';
import { findHandler } from './handlers.js';
import { canMatchHeld } from './held.js';
import { type Finder, findPage } from './search.js';

// Each step is a short transaction, so live traffic goes on beside it and the caller can show progress.
const ROWS_PER_STEP = 1_000;

export const bulkRule = filterRule.extend({ dryRun: z.boolean().default(false) });

export interface Step {
  count: number;
  /** Send the same request with this as `cursor` for the next step. Null after the last. */
  nextCursor: string | null;
  /** As the first `cursor` of a later run, it leaves out whatever has arrived since this one. */
  startCursor: string | null;
}

function toStep(count: number, { items, nextCursor }: { items: Position[]; nextCursor: string | null }): Step {
  return { count, nextCursor, startCursor: items[0] ? String(BigInt(items[0].id) + 1n) : null };
}

export async function replayStep({ database }: Admin, filter: Filter, dryRun: boolean): Promise<Step> {
  const { state = 'dead', handler = '' } = filter;
  if (state === 'pending' || state === 'running')
    throw badRequest(`A ${state} job has not ended. Replay takes dead, done or missed ones.`);
  if (state !== 'dead' && !handler)
    throw badRequest(`Replaying ${state} jobs needs a handler: say which one should run.`);
  if (state === 'done' && !(await findHandler(database.admin, handler)).replayable) {
    throw new Problem(
      409,
      'not_replayable',
      `The handler "${handler}" is not replayable, so its done jobs never run again.`,
    );
  }
  const page = await findPage(database.admin, findJobs, { ...filter, state }, ROWS_PER_STEP);
  const ids = page.items.map(({ id }) => id);
  if (dryRun) return toStep(state === 'done' ? (await withBodies(database.admin, ids)).length : ids.length, page);
  const count = await withAdminLock(database.admin, (sql) => {
    if (state === 'dead') return replayDead(sql, page.items);
    return (state === 'done' ? replayDone : replayMissed)(sql, handler, ids);
  });
  return toStep(count, page);
}

/** Events and held deliveries in one order, which works because they never share an id. */
function erasableFinder(filter: Filter): Finder {
  const findEvents = eventFinder(filter);
  if (!canMatchHeld(filter)) return findEvents;
  return async (sql, scope, limit) => {
    const found = [...(await findEvents(sql, scope, limit)), ...(await findHeld(sql, scope, limit))];
    return found.sort((a, b) => (BigInt(a.id) < BigInt(b.id) ? 1 : -1)).slice(0, limit);
  };
}

async function countErasable(sql: Sql, ids: string[]): Promise<number> {
  return (await withBodies(sql, ids)).length + (await readHeld(sql, ids)).length;
}

export async function eraseStep({ database }: Admin, filter: Filter, dryRun: boolean): Promise<Step> {
  const { cursor: _, ...conditions } = filter;
  if (Object.keys(conditions).length === 0)
    throw badRequest('Erasing needs a filter. To erase everything so far, use until: 0s.');
  const page = await findPage(database.admin, erasableFinder(filter), filter, ROWS_PER_STEP);
  const ids = page.items.map(({ id }) => id);
  if (dryRun) return toStep(await countErasable(database.admin, ids), page);
  return toStep(
    await withAdminLock(database.admin, async (sql) => (await eraseHeld(sql, ids)) + (await eraseEvents(sql, ids))),
    page,
  );
}
