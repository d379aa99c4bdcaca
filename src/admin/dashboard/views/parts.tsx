import type { ComponentChildren } from 'preact';
import { formatAge, formatCount, formatTime } from '../../format.js';
import type { Page } from '../../operations/search.js';
import { linkTo, useVisit } from './visit.js';

interface ActionProps {
  to: string;
  label: string;
  fields?: Record<string, string | undefined>;
  tone?: 'primary' | 'quiet';
}

/** A button that changes something, and then comes back to this page. */
export function Action({ to, label, fields, tone }: ActionProps) {
  const { csrf, url } = useVisit();
  return (
    <form method="post" action={to} class="action">
      {Object.entries({ back: url.pathname + url.search, ...fields, csrf }).map(([name, value]) => (
        <input type="hidden" name={name} value={value} />
      ))}
      <button type="submit" class={tone}>
        {label}
      </button>
    </form>
  );
}

export function Badge({ state, children }: { state: string; children?: ComponentChildren }) {
  return (
    <span class="badge" data-state={state}>
      {children ?? state}
    </span>
  );
}

export function Time({ at, exact }: { at: Date | null; exact?: boolean }) {
  if (!at) return <span class="faint">–</span>;
  return (
    <time dateTime={at.toISOString()} title={exact ? formatAge(at) : formatTime(at)}>
      {exact ? formatTime(at) : formatAge(at)}
    </time>
  );
}

export function CountLink({ count, href, alarming }: { count: number; href: string; alarming?: boolean }) {
  if (count === 0) return <span class="faint">0</span>;
  return (
    <a href={href} class={alarming ? 'alarm' : undefined}>
      {formatCount(count)}
    </a>
  );
}

export const EventLink = ({ id }: { id: string }) => (
  <a class="id" href={`/events/${id}`}>
    {id}
  </a>
);

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="card empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

interface TableProps<Row> {
  rows: Row[];
  /** By heading. */
  columns: Record<string, (row: Row) => ComponentChildren>;
}

export function Table<Row>({ rows, columns }: TableProps<Row>) {
  return (
    <table class="card">
      <thead>
        <tr>
          {Object.keys(columns).map((heading) => (
            <th scope="col" data-label={heading}>
              {heading}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr>
            {Object.entries(columns).map(([heading, cell]) => (
              <td data-label={heading}>
                <div>{cell(row)}</div>
              </td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function Facts({ facts }: { facts: Record<string, ComponentChildren> }) {
  return (
    <dl class="card facts">
      {Object.entries(facts).map(
        ([name, value]) =>
          value && (
            <div>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Paged<Row>({
  page,
  columns,
  children,
}: {
  page: Page<Row>;
  columns: TableProps<Row>['columns'];
  children?: ComponentChildren;
}) {
  const { url } = useVisit();
  const next =
    page.nextCursor && linkTo(url.pathname, { ...Object.fromEntries(url.searchParams), cursor: page.nextCursor });
  return (
    <>
      {page.items.length > 0 ? <Table rows={page.items} columns={columns} /> : !page.searchedBackTo && children}
      {page.searchedBackTo && (
        <p class="warning">
          Only events back to {formatTime(page.searchedBackTo)} were searched. Go on, or narrow the filters.
        </p>
      )}
      {next && (
        <a class="button more" rel="next" href={next}>
          {page.searchedBackTo ? 'Search older events' : 'Next page'}
        </a>
      )}
    </>
  );
}
