import type { JobRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { BulkJobActions, JobActions } from './job-actions.js';
import { JobState } from './job-state.js';
import { Layout } from './layout.js';
import { type Listing, Paged, useHasRows } from './paged.js';
import { EmittedKey, Empty, EventLink, Lines, Time } from './parts.js';

export function JobsPage({ page, choices }: { page: Listing<JobRecord>; choices: Choices }) {
  const filters = useFilters();
  // Done jobs are replayed for one handler at a time, so any row tells whether that handler is replayable.
  const actions = useHasRows(page) && (
    <BulkJobActions filters={filters} replayable={page.items[0]?.replayable ?? true} />
  );
  return (
    <Layout title="Jobs" aside={actions}>
      <Filters
        fields={['containing', 'source', 'type', 'handler', 'state', 'since', 'until']}
        choices={choices}
        mistake={page.mistake}
      />
      <Paged
        page={page}
        columns={{
          Event: ({ eventId, type, eventKey }) => (
            <>
              <EventLink id={eventId} />
              <small>{printable(type)}</small>
              <EmittedKey of={eventKey} />
            </>
          ),
          Handler: (job) => job.handler,
          State: (job) => <JobState job={job} />,
          Attempts: ({ attempts }) => attempts,
          'Ended or due': ({ finishedAt, dueAt }) => <Time at={finishedAt ?? dueAt} />,
          'Last error': ({ error, message }) =>
            error && (
              <>
                <Lines text={(message || error).slice(0, 600)} />
                {message && <small>{printable(error)}</small>}
              </>
            ),
          Action: (job) => <JobActions job={job} />,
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
