import type { JobRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { formatSize } from '../../format.js';
import type { EventSummary } from '../../operations/events.js';
import { Action, Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { FirstEvent } from './overview.js';
import { type Listing, Paged } from './paged.js';
import { Badge, Empty, EventLink, Time } from './parts.js';

export const eventColumns = {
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
};

export function EventsPage({ page, choices }: { page: Listing<EventSummary>; choices: Choices }) {
  return (
    <Layout title="Events">
      <Filters {...choices} mistake={page.mistake} />
      <Paged page={page} columns={eventColumns}>
        {Object.keys(useFilters()).length > 0 ? <NoMatch /> : <FirstEvent />}
      </Paged>
    </Layout>
  );
}

export function ReplayOne({ job: { eventId, handler, state, replayable } }: { job: JobRecord }) {
  if (state === 'pending' || state === 'running' || (state === 'done' && !replayable)) return null;
  return (
    <Action to="/replay" label={state === 'done' ? 'Run again' : 'Replay'} fields={{ id: eventId, handler, state }} />
  );
}

export function JobsPage({ page, choices }: { page: Listing<JobRecord>; choices: Choices }) {
  const filters = useFilters();
  const { state, handler } = filters;
  const canReplay =
    page.items.length > 0 && (state === 'dead' || (handler && (state === 'done' || state === 'missed')));
  return (
    <Layout
      title="Jobs"
      aside={canReplay && <Action to="/replay" label="Replay all that match" tone="primary" fields={filters} />}
    >
      <Filters {...choices} mistake={page.mistake} />
      <Paged
        page={page}
        columns={{
          Event: ({ eventId, type }) => (
            <>
              <EventLink id={eventId} />
              <small>{printable(type)}</small>
            </>
          ),
          Handler: (job) => job.handler,
          State: (job) => <Badge state={job.state} />,
          Attempts: ({ attempts }) => attempts,
          'Ended or due': ({ finishedAt, dueAt }) => <Time at={finishedAt ?? dueAt} />,
          'Last error': ({ error, message }) =>
            error && (
              <>
                {printable(error)}
                <small class="clip">{printable(message?.slice(0, 200) ?? '')}</small>
              </>
            ),
          Action: (job) => <ReplayOne job={job} />,
        }}
      >
        {Object.keys(filters).length > 0 ? (
          <NoMatch />
        ) : (
          <Empty title="No jobs yet">
            Each event makes one for every handler that subscribes to its type. See the <Link to="/events">events</Link>
            .
          </Empty>
        )}
      </Paged>
    </Layout>
  );
}
