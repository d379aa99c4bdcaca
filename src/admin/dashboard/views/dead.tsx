import type { DeadGroup } from '../../../store/reports/status.js';
import { printable } from '../../../telemetry/printable.js';
import { Action, Link } from './controls.js';
import { Layout } from './layout.js';
import { CountLink, Empty, Table, Time } from './parts.js';
import { linkTo } from './visit.js';

export function DeadPage({ groups }: { groups: DeadGroup[] }) {
  if (groups.length === 0) {
    return (
      <Layout title="Dead jobs">
        <Empty title="No job is dead">
          Jobs that run out of attempts wait here to be replayed. To hear of one at once, write a handler for{' '}
          <code>inbox:job.dead</code>.
        </Empty>
      </Layout>
    );
  }
  return (
    <Layout title="Dead jobs" aside={<Action to="/replay" label="Replay all" tone="primary" />}>
      <Table
        rows={groups}
        columns={{
          Error: ({ error, message, latestEventId }) => (
            <>
              <Link to={`/events/${latestEventId}`}>{printable(error)}</Link>
              <small>{printable(message.slice(0, 200))}</small>
            </>
          ),
          Handler: ({ handler }) => handler,
          Jobs: ({ count, handler, error }) => (
            <CountLink count={count} to={linkTo('/jobs', { state: 'dead', handler, error })} />
          ),
          'Last died': ({ lastDiedAt }) => <Time at={lastDiedAt} />,
          Action: ({ handler, error }) => <Action to="/replay" label="Replay these" fields={{ handler, error }} />,
        }}
      />
    </Layout>
  );
}
