import type { GroupRecord } from '../../../store/reports/groups.js';
import { printable } from '../../../telemetry/printable.js';
import { formatCount } from '../../format.js';
import type { GroupDetail } from '../../operations/groups.js';
import type { Page } from '../../operations/search.js';
import { Link, Tabs } from './controls.js';
import { eventColumns } from './events.js';
import { useFilters } from './filters.js';
import { Layout } from './layout.js';
import { Paged } from './paged.js';
import { Badge, Empty, EventLink, Facts, Time } from './parts.js';

const nameOf = ({ groupId }: GroupRecord) => printable(groupId.slice(0, 100));

const Progress = ({ received, total }: GroupRecord) => (
  <span class="line">
    <progress value={received} max={total} aria-hidden="true" />
    {`${formatCount(received)} of ${formatCount(total)}`}
  </span>
);

export function GroupsPage({ page }: { page: Page<GroupRecord> }) {
  const { state } = useFilters();
  const tabs = (
    <Tabs
      label="Which groups"
      tabs={[
        { name: 'All', to: '/groups', current: !state },
        { name: 'Unfinished', to: '/groups?state=unfinished', current: Boolean(state) },
      ]}
    />
  );
  return (
    <Layout title="Groups" aside={tabs}>
      <Paged
        page={page}
        columns={{
          Group: (group) => (
            <Link class="id" to={`/groups/${group.key}`}>
              {nameOf(group)}
            </Link>
          ),
          Kind: ({ source, kind }) => `${source} ${kind}`,
          Parts: (group) => <Progress {...group} />,
          State: (group) => <Badge state={group.state} />,
          'Last part': ({ lastPartAt }) => <Time at={lastPartAt} />,
        }}
      >
        <Empty title={state ? 'No group is unfinished' : 'No groups yet'}>
          A file that holds several documents arrives as a group of deliveries. Try one part:{' '}
          <code>npx webhook-inbox send portal:classification</code>
        </Empty>
      </Paged>
    </Layout>
  );
}

export function GroupPage({ group }: { group: GroupDetail }) {
  return (
    <Layout title={`Group ${nameOf(group)}`}>
      <Facts
        facts={{
          Kind: `${group.source} ${group.kind}`,
          Parts: <Progress {...group} />,
          State: <Badge state={group.state} />,
          'Last part': <Time at={group.lastPartAt} exact />,
          'Announced by': group.eventId && <EventLink id={group.eventId} />,
        }}
      />
      <h2>Parts that have come</h2>
      <Paged page={group.parts} columns={{ Index: ({ index }) => index, ...eventColumns }} />
    </Layout>
  );
}
