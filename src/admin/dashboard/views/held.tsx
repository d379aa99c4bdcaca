import type { HeldRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { formatIssue, formatSize } from '../../format.js';
import type { Difference } from '../difference.js';
import type { Matches } from '../matches.js';
import { Action, Link } from './controls.js';
import { Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { type Listing, Paged } from './paged.js';
import { Badge, Empty, EventLink, Facts, Time } from './parts.js';
import { Changes, Payload } from './payload.js';

export function HeldListPage({ page, sources }: { page: Listing<HeldRecord>; sources: string[] }) {
  return (
    <Layout title="Held deliveries">
      <Filters sources={sources} mistake={page.mistake} />
      <Paged
        page={page}
        columns={{
          Delivery: ({ id }) => (
            <Link class="id" to={`/held/${id}`}>
              {id}
            </Link>
          ),
          Source: ({ source }) => source,
          Received: ({ receivedAt }) => <Time at={receivedAt} exact />,
          Reason: ({ reason }) => <Badge state={reason} />,
          Detail: ({ issues: [issue], originalId }) =>
            originalId ? (
              <>
                Differs from <EventLink id={originalId} />
              </>
            ) : (
              issue && printable(formatIssue(issue))
            ),
        }}
      >
        {Object.keys(useFilters()).length > 0 ? (
          <NoMatch />
        ) : (
          <Empty title="Nothing is held">
            A signed delivery waits here if it fails its schema, or reuses a key with other bytes. To hear of one at
            once, write a handler for <code>inbox:delivery.held</code>.
          </Empty>
        )}
      </Paged>
    </Layout>
  );
}

export function HeldPage({
  held,
  body,
  difference,
  matches,
}: {
  held: HeldRecord;
  body: Buffer | undefined;
  difference: Difference | undefined;
  matches: Matches | undefined;
}) {
  const { id, state, issues, originalId, releasedAs } = held;
  const release = (
    <Action
      to={`/held/${id}/release`}
      label={originalId ? 'Release as a new event' : 'Check again and release'}
      tone="primary"
    />
  );
  return (
    <Layout title={originalId ? 'Conflicting delivery' : 'Invalid delivery'} aside={state === 'held' && release}>
      <Facts
        facts={{
          Delivery: <span class="id">{id}</span>,
          State: <Badge state={state} />,
          Source: held.source,
          Received: <Time at={held.receivedAt} exact />,
          Size: formatSize(held.size),
          'Same key as': originalId && <EventLink id={originalId} />,
          'Released as': releasedAs && <EventLink id={releasedAs} />,
        }}
      />
      {issues.length > 0 && (
        <ul class="warning">
          {issues.map((issue) => (
            <li>{printable(formatIssue(issue))}</li>
          ))}
        </ul>
      )}
      {difference && <Changes difference={difference} />}
      <Payload
        title={originalId ? 'Held copy' : 'Payload'}
        body={body}
        size={held.size}
        matches={matches}
        path={`/held/${id}`}
      />
    </Layout>
  );
}
