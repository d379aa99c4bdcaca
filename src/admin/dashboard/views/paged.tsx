import type { ComponentChildren } from 'preact';
import { formatTime } from '../../format.js';
import type { Page } from '../../operations/search.js';
import { Link } from './controls.js';
import { Empty, Table, type TableProps } from './parts.js';
import { linkTo, useVisit } from './visit.js';

/** What is wrong with the filters, if they could not be used. */
export interface Mistake {
  message: string;
  field?: string | undefined;
}

export interface Listing<Row> extends Omit<Page<Row>, 'searchedBackTo'> {
  searchedBackTo?: Date | undefined;
  mistake?: Mistake | undefined;
}

/** Whether any page of the list may have rows. Buttons that act on the whole list must not depend on the page in view. */
export function useHasRows({ items, nextCursor, mistake }: Listing<unknown>): boolean {
  const isLaterPage = useVisit().url.searchParams.has('cursor');
  return !mistake && (items.length > 0 || nextCursor !== null || isLaterPage);
}

// Cursors only lead onward, so the address keeps those of the last pages as the way back.
const PAGES_REMEMBERED = 30;

export function Pager({ page }: { page: Omit<Listing<unknown>, 'items'> }) {
  const { url } = useVisit();
  const { cursor: current, ...query } = Object.fromEntries(url.searchParams);
  const visited = url.searchParams.getAll('via');
  function pageAt(cursor: string | undefined, earlier: string[]): string {
    const via = earlier.slice(-PAGES_REMEMBERED).map((each) => `&via=${encodeURIComponent(each)}`);
    return linkTo(url.pathname, { ...query, via: undefined, cursor }) + via.join('');
  }
  return (
    <nav class="buttons" aria-label="Pages">
      {current && visited.length !== 0 && (
        <Link class="button" to={pageAt(undefined, [])}>
          First page
        </Link>
      )}
      {current && (
        <Link class="button" rel="prev" to={pageAt(visited.at(-1), visited.slice(0, -1))}>
          Previous page
        </Link>
      )}
      {page.nextCursor && (
        <Link class="button" rel="next" to={pageAt(page.nextCursor, current ? [...visited, current] : [])}>
          {page.searchedBackTo ? 'Search older events' : 'Next page'}
        </Link>
      )}
    </nav>
  );
}

interface PagedProps<Row> {
  page: Listing<Row>;
  columns: TableProps<Row>['columns'];
  /** Shown when the whole list has no rows. */
  children?: ComponentChildren;
}

export function Paged<Row>({ page, columns, children }: PagedProps<Row>) {
  const empty = useHasRows(page) ? (
    <Empty title="There are no more rows">
      This page is past the end of the list. Earlier pages may still have rows.
    </Empty>
  ) : (
    children
  );
  if (page.mistake) return null;
  return (
    <>
      {page.searchedBackTo && (
        <p class="warning">
          Only events back to {formatTime(page.searchedBackTo)} were searched. Go on, or narrow the filters.
        </p>
      )}
      {page.items.length > 0 ? <Table rows={page.items} columns={columns} /> : !page.searchedBackTo && empty}
      <Pager page={page} />
    </>
  );
}
