import type { Sql } from '../../store/db/database.js';
import { timeOf } from '../../store/db/ids.js';
import { type Spelling, searchFor, type TextSearch } from '../../store/reports/body-text.js';
import { readLimitsOf, testBodies } from '../../store/reports/containing.js';
import { endOfStretch, type Position, type Scope } from '../../store/reports/listings.js';
import { type Filter, toCursor, toScope } from './filter.js';

// No index finds text in bodies, or events that lack a job. So a search reads events for this long, and then
// says where it stopped.
const SEARCH_MS = 2_000;
const EVENTS_PER_STRETCH = 10_000;

export interface Page<Item> {
  items: Item[];
  /** Pass it as `cursor` to go on. Null at the end. */
  nextCursor: string | null;
  /** Set when a search ran out of time: events older than this have not been read. */
  searchedBackTo?: Date;
}

export type Finder = (sql: Sql, scope: Scope, limit: number) => Promise<Position[]>;

async function search(
  sql: Sql,
  find: Finder,
  scope: Scope,
  sought: TextSearch | undefined,
  limit: number,
): Promise<Page<Position>> {
  const wanted = sought ? readLimitsOf(sql).bodies : limit + 1;
  const endsAt = Date.now() + SEARCH_MS;
  const items: Position[] = [];
  do {
    const fromId = scope.state === 'missed' ? await endOfStretch(sql, scope, EVENTS_PER_STRETCH) : scope.fromId;
    const candidates = await find(sql, { ...scope, fromId }, wanted);
    const ids = candidates.map(({ id }) => id);
    const matches = sought ? await testBodies(sql, ids, sought) : ids.map(() => true);
    for (const [index, matched] of matches.entries()) {
      if (matched && items.length === limit) return { items, nextCursor: toCursor(scope.after) };
      scope.after = candidates[index] as Position;
      if (matched) items.push(scope.after);
    }
    const stretchIsDone = candidates.length < wanted && matches.length === candidates.length;
    if (stretchIsDone) {
      if (fromId === scope.fromId) return { items, nextCursor: null };
      scope.after = { id: fromId, handler: '' };
    }
  } while (Date.now() < endsAt);
  return { items, nextCursor: toCursor(scope.after), searchedBackTo: timeOf(scope.after.id) };
}

/** One page of what `find` lists and the filter lets through. `spelling` applies to `filter.containing`. */
export async function findPage(
  sql: Sql,
  find: Finder,
  filter: Filter,
  limit: number,
  spelling: Spelling = 'exact',
): Promise<Page<Position>> {
  const scope = await toScope(sql, filter);
  const sought = filter.containing ? searchFor(filter.containing, spelling) : undefined;
  if (sought || filter.state === 'missed') return search(sql, find, scope, sought, limit);
  const found = await find(sql, scope, limit + 1);
  return {
    items: found.slice(0, limit),
    nextCursor: found.length > limit ? toCursor(found[limit - 1] as Position) : null,
  };
}
