import type { HeldRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { formatIssue, formatSize } from '../../format.js';
import type { Page } from '../../operations/search.js';
import { Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { Action, Badge, Empty, EventLink, Facts, Paged, Time } from './parts.js';
import { Payload } from './payload.js';

export function HeldListPage({ page, sources }: { page: Page<HeldRecord>; sources: string[] }) {
  return (
    <Layout title="Held deliveries">
      <Filters sources={sources} />
      <Paged
        page={page}
        columns={{
          Delivery: ({ id }) => (
            <a class="id" href={`/held/${id}`}>
              {id}
            </a>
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
  original,
}: {
  held: HeldRecord;
  body: Buffer | undefined;
  original: Buffer | undefined;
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
      <div class="columns">
        {originalId && <Payload title="Original" body={original} path={`/events/${originalId}`} against={body} />}
        <Payload title="Held copy" body={body} path={`/held/${id}`} against={original} />
      </div>
    </Layout>
  );
}
