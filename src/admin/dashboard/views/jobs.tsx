import type { JobRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { BulkJobActions, JobActions, JobState } from './job-actions.js';
import { Layout } from './layout.js';
import { type Listing, Paged } from './paged.js';
import { Empty, EventLink, Time } from './parts.js';

export function JobsPage({ page, choices }: { page: Listing<JobRecord>; choices: Choices }) {
  const filters = useFilters();
  return (
    <Layout title="Jobs" aside={<BulkJobActions jobs={page.items} filters={filters} />}>
      <Filters
        fields={['containing', 'source', 'type', 'handler', 'state', 'since', 'until']}
        choices={choices}
        mistake={page.mistake}
      />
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
          State: (job) => <JobState job={job} />,
          Attempts: ({ attempts }) => attempts,
          'Ended or due': ({ finishedAt, dueAt }) => <Time at={finishedAt ?? dueAt} />,
          'Last error': ({ error, message }) =>
            error && (
              <>
                {printable((message || error).slice(0, 200))}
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
