import type { Sql } from '../../store/db/database.js';
import { searchFor } from '../../store/reports/body-text.js';
import { filterBodies } from '../../store/reports/containing.js';
import type { Position } from '../../store/reports/listings.js';
import type { Filter } from './filter.js';
import { type Finder, findPage, type Page } from './search.js';

/**
 * One page of the rows that an action takes. A listing ignores case and accents in `containing`, and an action does
 * not. So this also gives the ids of the rows that a listing shows and the action leaves.
 */
export async function findExactPage(
  sql: Sql,
  find: Finder,
  filter: Filter,
  limit: number,
): Promise<Page<Position> & { otherSpellings: string[] }> {
  const page = await findPage(sql, find, filter, limit, 'any');
  if (!filter.containing) return { ...page, otherSpellings: [] };
  const ids = page.items.map(({ id }) => id);
  const exact = await filterBodies(sql, ids, searchFor(filter.containing));
  const items = page.items.filter(({ id }) => exact.has(id));
  return { ...page, items, otherSpellings: ids.filter((id) => !exact.has(id)) };
}
