import type { Sql } from '../../store/db/database.js';
import { findHeld } from '../../store/reports/listings.js';
import { type HeldRecord, readHeld } from '../../store/reports/records.js';
import { badRequest, notFound } from '../problem.js';
import type { Admin } from './context.js';
import { eventFinder } from './events.js';
import { type Filter, isAboutJobs } from './filter.js';
import { type Finder, findPage, type Page } from './search.js';

const canMatchHeld = (filter: Filter) => !filter.type && !isAboutJobs(filter);

export function requireHeldFilter(filter: Filter): void {
  if (!canMatchHeld(filter.state === 'dismissed' ? { ...filter, state: undefined } : filter))
    throw badRequest('A held delivery has no type and no jobs. Filter by source, kind, time or text.');
}

/** Finds events and held deliveries in one order, which works because they never share an id. */
export function deliveryFinder(filter: Filter): Finder {
  if (filter.kind) {
    requireHeldFilter(filter);
    return findHeld;
  }
  const findEvents = eventFinder(filter);
  if (!canMatchHeld(filter)) return findEvents;
  return async (sql, scope, limit) => {
    const found = [...(await findEvents(sql, scope, limit)), ...(await findHeld(sql, scope, limit))];
    found.sort((a, b) => Number(BigInt(a.id) - BigInt(b.id)));
    return (scope.oldestFirst ? found : found.reverse()).slice(0, limit);
  };
}

export async function listHeld({ database }: Admin, filter: Filter, limit: number): Promise<Page<HeldRecord>> {
  requireHeldFilter(filter);
  const page = await findPage(database.admin, findHeld, filter, limit, 'any');
  const ids = page.items.map(({ id }) => id);
  return { ...page, items: await readHeld(database.admin, ids) };
}

export async function showHeld(sql: Sql, id: string): Promise<HeldRecord> {
  const [held] = await readHeld(sql, [id]);
  if (!held) throw notFound(`There is no held delivery ${id}.`);
  return held;
}
