import type { AuditRecord } from '../../../store/reports/audit.js';
import { printable } from '../../../telemetry/printable.js';
import { formatIssue, formatSize } from '../../format.js';
import type { Outcome } from '../../outcome.js';
import type { Difference } from '../difference.js';
import { ActionsTaken } from './audit.js';
import { Changes } from './changes.js';
import { Action, Link } from './controls.js';
import { type Choices, Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { type Listing, Paged, useHasRows } from './paged.js';
import { Badge, EmittedKey, Empty, EventLink, Facts, HeldLink, namedValues, Time } from './parts.js';
import { Payload, type PayloadView } from './payload.js';
import type { Held, HeldRow } from './shown.js';
import { linkTo, useMay } from './visit.js';

export function HeldListPage({ page, choices }: { page: Listing<HeldRow>; choices: Choices }) {
  const filters = useFilters();
  const hasRows = useHasRows(page);
  const isFiltered = Object.keys(filters).length > 0;
  // Conflicts are released one by one, from the page that shows how each differs. An erasure also takes the dismissed
  // deliveries that match, so it is offered even if the list is empty.
  const actions = !page.mistake && (
    <>
      {hasRows && filters.kind !== 'conflict' && (
        <Action name="release" label="Release the valid ones" on={{ ...filters, kind: 'invalid' }} primary />
      )}
      {hasRows && !filters.state && <Action name="dismiss" label="Dismiss all" on={{ ...filters, held: 'yes' }} />}
      {isFiltered && <Action name="erase" label="Erase all" on={{ ...filters, held: 'yes' }} />}
    </>
  );
  return (
    <Layout title="Held deliveries" aside={actions}>
      <Filters
        fields={['containing', 'source', 'kind', 'state', 'since', 'until']}
        choices={{ ...choices, kind: ['invalid', 'conflict'], state: ['dismissed'] }}
        defaults={{ state: 'held' }}
        mistake={page.mistake}
      />
      <Paged
        page={page}
        columns={{
          Delivery: ({ id, key }) => (
            <>
              <HeldLink id={id} />
              <EmittedKey of={key} />
            </>
          ),
          Source: ({ source }) => source,
          Received: ({ receivedAt }) => <Time at={receivedAt} exact />,
          Reason: ({ reason }) => <Badge state={reason} />,
          'At the last check': ({ issues, originalId }) =>
            originalId ? (
              <>
                Differs from <EventLink id={originalId} />
              </>
            ) : issues ? (
              issues[0] ? (
                printable(formatIssue(issues[0]))
              ) : (
                'Valid'
              )
            ) : (
              <span class="faint">Only readers and operators can see the issues</span>
            ),
        }}
      >
        {isFiltered ? (
          <NoMatch>
            {!filters.state && (
              <>
                This list leaves out{' '}
                <Link to={linkTo('/held', { ...filters, state: 'dismissed' })}>dismissed deliveries</Link>.
              </>
            )}
          </NoMatch>
        ) : (
          <Empty title="Nothing is held">
            A signed delivery waits here if it fails its schema, or reuses a dedupe key with other bytes. To hear of one
            at once, write a handler for <code>inbox:delivery.held</code>.
          </Empty>
        )}
      </Paged>
    </Layout>
  );
}

type Foreseen = Pick<Outcome, 'left' | 'duplicates'>;

interface HeldProps {
  held: Held;
  payload: PayloadView;
  /** `difference` is from the original, while both bodies can be read. `fault` says why the original cannot be decrypted. */
  comparison?: { difference: Difference | null; fault?: string | undefined } | undefined;
  actions: AuditRecord[];
  /** This process has its source. */
  readable: boolean;
  /** The dry run of its release, if the delivery was invalid and is valid now. */
  release?: Foreseen | undefined;
}

function ForeseenRelease({ outcome: { left, duplicates } }: { outcome: Foreseen }) {
  if (left[0]) return <p class="warning">{printable(left[0].why)}</p>;
  return (
    <p class="card calm">
      This delivery is valid by today's schemas.{' '}
      {duplicates > 0
        ? 'The same delivery has become an event since, so a release runs no handler.'
        : 'No handler gets it until you release it.'}
    </p>
  );
}

export function HeldPage({ held, payload, comparison, actions, readable, release }: HeldProps) {
  const { id, state, reason, issues, originalId, releasedAs, parentId } = held;
  const difference = comparison?.difference;
  const isValidNow = payload.isStored && readable && reason === 'invalid' && issues?.length === 0;
  const mayRelease = useMay('operator');
  const releaseLabel = originalId ? 'Release as a new event' : 'Release';
  const selection = { id, kind: reason, state: state === 'dismissed' ? state : undefined };
  const buttons = payload.isStored && (
    <>
      {readable && <Action name="release" label={releaseLabel} on={selection} primary={!originalId} />}
      {state === 'held' && <Action name="dismiss" label="Dismiss" on={{ id, held: 'yes' }} />}
      <Action name="erase" label="Erase" on={{ id }} />
    </>
  );
  return (
    <Layout title={originalId ? 'Conflicting delivery' : 'Invalid delivery'} aside={buttons}>
      <Facts
        facts={{
          Delivery: <span class="id">{id}</span>,
          State: <Badge state={state} />,
          Source: held.source,
          Key: held.key !== null && <span class="id">{printable(held.key)}</span>,
          Received: <Time at={held.receivedAt} exact />,
          Size: formatSize(held.size),
          'Same dedupe key as': originalId && <EventLink id={originalId} />,
          Query: namedValues(held.query),
          'Emitted by': parentId && <EventLink id={parentId} />,
          'Released as': releasedAs && <EventLink id={releasedAs} />,
        }}
      />
      {payload.body && !readable && <p class="warning">It cannot be released here: this process lacks its source.</p>}
      {payload.body && originalId && !difference && (
        <p class="warning">
          {comparison?.fault ?? "The original's body is no longer stored, so there is nothing to compare with."}
        </p>
      )}
      {release && <ForeseenRelease outcome={release} />}
      {isValidNow && !mayRelease && (
        <p class="card calm">This delivery is valid by today's schemas. An operator can release it.</p>
      )}
      {!issues && payload.isStored && (
        <p class="faint">Only readers and operators can see {originalId ? 'the differences' : 'the issues'}.</p>
      )}
      {issues && issues.length > 0 && (
        <ul class="warning">
          {issues.map((issue) => (
            <li>{printable(formatIssue(issue))}</li>
          ))}
        </ul>
      )}
      {difference && <Changes difference={difference} />}
      <ActionsTaken actions={actions} />
      <Payload title={originalId ? 'Held copy' : 'Payload'} size={held.size} {...payload} />
    </Layout>
  );
}
