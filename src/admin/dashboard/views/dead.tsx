import { printable } from '../../../telemetry/printable.js';
import { Action, Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { type Listing, Paged, useHasRows } from './paged.js';
import { CountLink, EmittedKey, Empty, Lines, Time } from './parts.js';
import type { DeadGroup } from './shown.js';
import { linkTo } from './visit.js';

const jobsOf = ({ handler, error, messageHash }: DeadGroup) => ({ state: 'dead', handler, error, messageHash });

export function DeadPage({ page, choices }: { page: Listing<DeadGroup>; choices: Choices }) {
  const filters = useFilters();
  const isFiltered = Object.keys(filters).length > 0;
  const actions = useHasRows(page) && (
    <>
      <Action name="replay" label="Replay all" on={filters} primary />
      <Action name="dismiss" label="Dismiss all" on={filters} />
    </>
  );
  return (
    <Layout title="Dead jobs" aside={actions}>
      {(isFiltered || actions) && <Filters fields={['message', 'handler']} choices={choices} mistake={page.mistake} />}
      <Paged
        page={page}
        columns={{
          Error: ({ error, message, latestEventId, latestEventKey, count }) => (
            <>
              <Link to={`/events/${latestEventId}`}>
                <Lines text={(message || error).slice(0, 600)} />
              </Link>
              {message && <small>{printable(error)}</small>}
              {count === 1 && <EmittedKey of={latestEventKey} />}
            </>
          ),
          Handler: ({ handler }) => handler,
          Jobs: (group) => <CountLink count={group.count} to={linkTo('/jobs', jobsOf(group))} />,
          'Last died': ({ lastDiedAt }) => <Time at={lastDiedAt} />,
          Action: (group) => (
            <div class="buttons">
              <Action name="replay" label="Replay" on={jobsOf(group)} />
              <Action name="dismiss" label="Dismiss" on={jobsOf(group)} />
            </div>
          ),
        }}
      >
        {isFiltered ? (
          <NoMatch />
        ) : (
          <Empty title="No job is dead">
            Jobs that run out of attempts wait here to be replayed. To hear of one at once, write a handler for{' '}
            <code>inbox:job.dead</code>.
          </Empty>
        )}
      </Paged>
    </Layout>
  );
}
