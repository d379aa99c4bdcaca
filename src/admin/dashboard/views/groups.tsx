import type { GroupRecord } from '../../../store/reports/groups.js';
import { printable } from '../../../telemetry/printable.js';
import { formatCount } from '../../format.js';
import { describeMissing } from '../../format-timeline.js';
import { Link } from './controls.js';
import { eventColumns } from './events.js';
import { Filters, NoMatch, useFilters } from './filters.js';
import { Layout } from './layout.js';
import { type Listing, Paged } from './paged.js';
import { Badge, Empty, EventLink, Facts, HeldLink, Table, Time } from './parts.js';
import type { GroupDetail } from './shown.js';

const nameOf = ({ groupId }: GroupRecord) => printable(groupId.slice(0, 100));

const Progress = ({ received, total }: GroupRecord) => (
  <span class="line">
    <progress value={received} max={total} aria-hidden="true" />
    {`${formatCount(received)} of ${formatCount(total)}`}
  </span>
);

const State = ({ state, timesOutAt }: GroupRecord) => (
  <>
    <Badge state={state} />
    {timesOutAt && (
      <small>
        times out <Time at={timesOutAt} />
      </small>
    )}
  </>
);

export const groupColumns = {
  Group: (group: GroupRecord) => (
    <Link class="id" to={`/groups/${group.key}`}>
      {nameOf(group)}
    </Link>
  ),
  Kind: ({ source, kind }: GroupRecord) => `${source} ${kind}`,
  Parts: (group: GroupRecord) => <Progress {...group} />,
  Missing: (group: GroupRecord) => printable(describeMissing(group)),
  State: (group: GroupRecord) => <State {...group} />,
  'Last part': ({ lastPartAt }: GroupRecord) => <Time at={lastPartAt} />,
};

export function GroupsPage({ page }: { page: Listing<GroupRecord> }) {
  return (
    <Layout title="Groups">
      <Filters fields={['id', 'state']} choices={{ state: ['unfinished'] }} mistake={page.mistake} />
      <Paged page={page} columns={groupColumns}>
        {Object.keys(useFilters()).length > 0 ? (
          <NoMatch />
        ) : (
          <Empty title="No groups yet">
            A file that holds several documents arrives as a group of deliveries. Try one part:{' '}
            <code>npx --offline webhook-inbox send portal:classification</code>
          </Empty>
        )}
      </Paged>
    </Layout>
  );
}

export function GroupPage({ group }: { group: GroupDetail }) {
  const { Event, Type, Received, Jobs } = eventColumns();
  return (
    <Layout title={`Group ${nameOf(group)}`}>
      <Facts
        facts={{
          Kind: `${group.source} ${group.kind}`,
          Parts: <Progress {...group} />,
          Missing: printable(describeMissing(group)),
          State: <State {...group} />,
          'Last part': <Time at={group.lastPartAt} exact />,
        }}
      />
      {group.held.map(({ index, heldId }) => (
        <p class="warning">
          Index {index} has come, but is held as <HeldLink id={heldId} />. It joins the group when it is released.
        </p>
      ))}
      {group.received > 0 && <h2>Parts that have come</h2>}
      <Paged
        page={group.parts}
        columns={{
          [group.partNames ? 'Part' : 'Index']: ({ index }) => printable(group.partNames?.[index] ?? String(index)),
          Event: (part) => (
            <>
              {Event(part)}
              {part.otherIds.map((id) => (
                <small>
                  in place of <EventLink id={id} />
                </small>
              ))}
            </>
          ),
          Type,
          Received,
          Jobs,
        }}
      />
      {group.announcements.length > 0 && (
        <>
          <h2>The group's own events</h2>
          <Table rows={group.announcements} columns={{ Event, Type, Received, Jobs }} />
        </>
      )}
    </Layout>
  );
}
