import { formatTime } from '../../admin/format.js';
import type { Page } from '../../admin/operations/search.js';
import type { Sent } from '../../admin/sent.js';
import { UserError } from '../../runtime/user-error.js';
import { type Columns, note, type OutputOptions, printJson, printTable, progress } from '../output.js';
import { AdminClient } from './admin-client.js';

/** Any other option is a filter. */
export interface ListOptions extends OutputOptions {
  limit: string;
  cursor?: string;
}

const MAX_PAGE = 1_000;

/** Pages on until it has `--limit` rows, so a search always covers every body that it needs to. */
export async function list<Item>(
  path: string,
  noun: string,
  options: ListOptions,
  columns: Columns<Sent<Item>>,
): Promise<void> {
  const { json, limit, cursor: from, ...filters } = options;
  if (!/^[1-9]\d*$/.test(limit)) throw new UserError('--limit must be a whole number of 1 or more.');
  const client = new AdminClient();
  const report = progress();
  const items: Sent<Item>[] = [];
  let cursor = from;
  do {
    const page = await client.get<Page<Item>>(path, {
      ...filters,
      cursor,
      limit: String(Math.min(Number(limit) - items.length, MAX_PAGE)),
    });
    items.push(...(page.items as Sent<Item>[]));
    cursor = page.nextCursor ?? undefined;
    if (page.searchedBackTo)
      report(`Searched back to ${formatTime(page.searchedBackTo)}, and found ${items.length} so far.`);
  } while (cursor && items.length < Number(limit));

  if (json) return printJson({ items, nextCursor: cursor ?? null });
  if (items.length === 0) return note(Object.keys(filters).length > 0 ? `No ${noun} match.` : `There are no ${noun}.`);
  printTable(items, columns);
  if (cursor) note(`There are more. Raise --limit, or add: --cursor ${JSON.stringify(cursor)}`);
}
