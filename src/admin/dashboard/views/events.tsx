import { printable } from '../../../telemetry/printable.js';
import { formatSize } from '../../format.js';
import type { EventSummary } from '../../operations/events.js';
import { Action } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { FirstEvent } from './overview.js';
import { type Listing, Paged } from './paged.js';
import { Badge, EventLink, Time } from './parts.js';

export const eventColumns = () => ({
  Event: ({ id }: EventSummary) => <EventLink id={id} />,
  Type: ({ type, dedupeKey }: EventSummary) => (
    <>
      {printable(type)}
      <small class="clip">{printable(dedupeKey.slice(0, 100))}</small>
    </>
  ),
  Received: ({ receivedAt }: EventSummary) => <Time at={receivedAt} exact />,
  Size: ({ size, erasedBy }: EventSummary) => (erasedBy ? <Badge state="erased" /> : formatSize(size)),
  Jobs: ({ jobs }: EventSummary) =>
    jobs.length === 0 ? (
      <span class="faint">none</span>
    ) : (
      jobs.map(({ handler, state }) => <Badge state={state}>{`${handler}: ${state}`}</Badge>)
    ),
});

export function EventsPage({ page, choices }: { page: Listing<EventSummary>; choices: Choices }) {
  const filters = useFilters();
  const isFiltered = Object.keys(filters).length > 0;
  const actions = page.items.some(({ erasedBy }) => !erasedBy) && (
    <>
      <Action name="export" label="Export" on={filters} />
      {isFiltered && <Action name="erase" label="Erase all" on={filters} />}
    </>
  );
  return (
    <Layout title="Events" aside={actions}>
      <Filters
        fields={['containing', 'source', 'type', 'handler', 'state', 'since', 'until']}
        choices={choices}
        mistake={page.mistake}
      />
      <Paged page={page} columns={eventColumns()}>
        {isFiltered ? <NoMatch /> : <FirstEvent />}
      </Paged>
    </Layout>
  );
}
