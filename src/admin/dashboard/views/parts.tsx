import type { ComponentChildren } from 'preact';
import { printable, printableLines } from '../../../telemetry/printable.js';
import { formatAge, formatCount, formatTime } from '../../format.js';
import { Link } from './controls.js';
import { useMay } from './visit.js';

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

export function CountLink({ count, to, alarming }: { count: number; to: string; alarming?: boolean }) {
  if (count === 0) return <span class="faint">0</span>;
  return (
    <Link to={to} class={alarming ? 'alarm' : undefined}>
      {formatCount(count)}
    </Link>
  );
}

const recordLink =
  (list: string) =>
  ({ id }: { id: string }) => (
    <Link class="id number" to={`${list}/${id}`}>
      {id}
    </Link>
  );

export const EventLink = recordLink('/events');
export const HeldLink = recordLink('/held');

const MAX_KEY_LENGTH = 120;

/** The key that an event was emitted with. It tells a run's events apart. A delivery has none, and then nothing shows. */
export function EmittedKey({ of: key }: { of: string | null }) {
  if (key === null) return null;
  // Keys often start alike, so a long key loses its middle.
  const half = MAX_KEY_LENGTH / 2;
  return (
    <small class="id">
      key {printable(key.length > MAX_KEY_LENGTH ? `${key.slice(0, half)}…${key.slice(-half)}` : key)}
    </small>
  );
}

/** Text that may have several lines, such as an error's message or an operator's reason. */
export const Lines = ({ text }: { text: string }) => <span class="lines">{printableLines(text.trim())}</span>;

export function Empty({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <div class="card empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

export interface TableProps<Row> {
  rows: Row[];
  /** By heading. */
  columns: Record<string, (row: Row) => ComponentChildren>;
}

/** The column "Action" has buttons that change things, so only operators get it. */
export function Table<Row>({ rows, columns: all }: TableProps<Row>) {
  const { Action: _, ...withoutButtons } = all;
  const columns = useMay('operator') ? all : withoutButtons;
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

/** A fact for `Facts`, which leaves the fact out when there are no values. */
export function namedValues(values: object | null): ComponentChildren {
  const entries = Object.entries(values ?? {});
  return entries.length > 0 && entries.map(([name, value]) => <span class="id">{printable(`${name}: ${value}`)}</span>);
}
