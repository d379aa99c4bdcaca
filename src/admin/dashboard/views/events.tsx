import { printable } from '../../../telemetry/printable.js';
import { formatSize } from '../../format.js';
import { describeJobState, describeRemoval } from '../../format-timeline.js';
import { Action, Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { FirstEvent } from './overview.js';
import { type Listing, Paged, useHasRows } from './paged.js';
import { Badge, EmittedKey, EventLink, Time } from './parts.js';
import type { EventRow } from './shown.js';
import { linkTo } from './visit.js';

export const eventColumns = () => ({
  Event: ({ id }: EventRow) => <EventLink id={id} />,
  Type: ({ type, dedupeKey, key }: EventRow) => (
    <>
      {printable(type)}
      {key === null ? <small class="clip">{printable(dedupeKey.slice(0, 100))}</small> : <EmittedKey of={key} />}
    </>
  ),
  Received: ({ receivedAt }: EventRow) => <Time at={receivedAt} exact />,
  Size: ({ size, erasedBy }: EventRow) =>
    erasedBy ? <Badge state="erased">{describeRemoval(erasedBy)}</Badge> : formatSize(size),
  Jobs: ({ jobs }: EventRow) =>
    jobs.length === 0 ? (
      <span class="faint">none</span>
    ) : (
      jobs.map((job) => <Badge state={job.state}>{`${job.handler}: ${describeJobState(job)}`}</Badge>)
    ),
});

interface EventsProps {
  page: Listing<EventRow>;
  choices: Choices;
  /** The list leaves out the system events that no handler subscribes to. */
  hidesSome: boolean;
}

export function EventsPage({ page, choices, hidesSome }: EventsProps) {
  const filters = useFilters();
  const isFiltered = Object.keys(filters).length > 0;
  const hasRows = useHasRows(page);
  // An erasure also takes the held deliveries that match, so it is offered even if no event does.
  const actions = (isFiltered ? !page.mistake : hasRows) && (
    <>
      <Action name="export" label="Export" on={filters} />
      {isFiltered && <Action name="erase" label="Erase all" on={filters} />}
    </>
  );
  const { containing, source, since, until } = filters;
  const noMatch = (
    <NoMatch>
      {containing && (
        <>
          The text may be in a <Link to={linkTo('/held', { containing, source, since, until })}>held delivery</Link>.
        </>
      )}
    </NoMatch>
  );
  return (
    <Layout title="Events" aside={actions}>
      <Filters
        fields={['containing', 'source', 'type', 'handler', 'state', 'since', 'until']}
        choices={choices}
        mistake={page.mistake}
      />
      <Paged page={page} columns={eventColumns()}>
        {isFiltered ? noMatch : <FirstEvent />}
      </Paged>
      {hidesSome && (
        <p class="faint">
          This list leaves out the <Link to="/events?source=inbox">system events</Link> that no handler subscribes to.
        </p>
      )}
    </Layout>
  );
}
