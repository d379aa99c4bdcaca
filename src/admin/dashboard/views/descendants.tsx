import { printable } from '../../../telemetry/printable.js';
import { formatCount, plural } from '../../format.js';
import { describeDescendants, describeEventState, describeNoJobs, describeUncounted } from '../../format-timeline.js';
import type { EventSummary } from '../../operations/events.js';
import { Link } from './controls.js';
import { NoMatch, useFilters } from './filters.js';
import { JobLine } from './job-actions.js';
import { Layout } from './layout.js';
import { type Listing, Paged } from './paged.js';
import { Badge, EmittedKey, EventLink, HeldLink, Table } from './parts.js';
import type { EventDetail } from './shown.js';
import { linkTo } from './visit.js';

const columns = {
  Event: ({ id, type, key }: EventSummary) => (
    <>
      {printable(type)}
      <EmittedKey of={key} />
      <small>
        <EventLink id={id} />
      </small>
    </>
  ),
  Jobs: ({ jobs, erasedBy }: EventSummary) =>
    jobs.length === 0 ? (
      <span class="faint">{describeNoJobs(erasedBy)}</span>
    ) : (
      jobs.map((job) => <JobLine job={job} withError />)
    ),
};

/** What an event led to, with failures first. */
export function Descendants({ event }: { event: EventDetail }) {
  const { total, truncated, counts, first, heldCount, heldIds } = event.descendants;
  const path = `/events/${event.id}/descendants`;
  const held = heldCount > 0 && (
    <p class="warning line">
      {plural(heldCount, 'emit is held as a conflict', 'emits are held as conflicts')}:
      {heldIds.map((id) => (
        <HeldLink id={id} />
      ))}
      {heldCount > heldIds.length && (
        <Link to="/held?source=app">and {formatCount(heldCount - heldIds.length)} more</Link>
      )}
    </p>
  );
  if (total === 0) return <>{held}</>;
  return (
    <section aria-label="Descendants">
      <h2>{describeDescendants(event)}</h2>
      {truncated && <p class="warning">{describeUncounted(total)}</p>}
      {held}
      <ul class="card counts">
        {[...new Set(counts.map(({ type }) => type))].map((type) => (
          <li class="line">
            <Link to={linkTo(path, { type })}>{printable(type)}</Link>
            {counts
              .filter((each) => each.type === type)
              .map(({ state, count }) => (
                <Link to={linkTo(path, { type, state })}>
                  <Badge
                    state={state === 'retrying' ? 'failed' : state}
                  >{`${formatCount(count)} ${state === 'none' ? 'without jobs' : state}`}</Badge>
                </Link>
              ))}
          </li>
        ))}
      </ul>
      <Table rows={first} columns={columns} />
      {total > first.length && (
        <p class="line">
          <Link class="button" to={path}>{`Show all ${formatCount(total)}`}</Link>
          <span class="faint">Above are the first {first.length}, with failures first.</span>
        </p>
      )}
    </section>
  );
}

export function DescendantsPage({ id, page }: { id: string; page: Listing<EventSummary> }) {
  const { type, state } = useFilters();
  const only = [type, state && describeEventState(state)].filter(Boolean).join(', ');
  return (
    <Layout title="Descendants">
      <p>
        What <EventLink id={id} /> led to, with failures first.{' '}
        {only && (
          <>
            Only <strong>{printable(only)}</strong>. <Link to={`/events/${id}/descendants`}>Show all</Link>
          </>
        )}
      </p>
      <Paged page={page} columns={columns}>
        {only ? <NoMatch /> : <p class="card empty">There are no more events.</p>}
      </Paged>
    </Layout>
  );
}
