import type { CountAt } from '../../../store/reports/status.js';
import type { HandlerSummary, SourceSummary } from '../../attention/findings.js';
import { explainRefusal } from '../../attention/sources.js';
import { formatCount } from '../../format.js';
import { describeCron, describePartitions, describeState } from '../../format-handler.js';
import type { Status } from '../../operations/status.js';
import { Attention } from './attention.js';
import { Chart, type Period } from './chart.js';
import { Action, Link } from './controls.js';
import { Layout } from './layout.js';
import { Badge, CountLink, Empty, Table, Time } from './parts.js';
import { linkTo } from './visit.js';

export const FirstEvent = () => (
  <Empty title="No event has arrived yet">
    Register <code>/webhooks/&lt;source&gt;</code> with a sender, or try a sample:{' '}
    <code>npx --offline webhook-inbox send talonic:run.completed</code>
  </Empty>
);

function Handlers({ handlers }: { handlers: HandlerSummary[] }) {
  if (handlers.length === 0) {
    return (
      <Empty title="No handler has registered">
        Put a module in <code>handlers/</code> and restart. A new handler gets older events through a replay.
      </Empty>
    );
  }
  const jobs = (handler: string, state: string) => linkTo('/jobs', { handler, state });
  return (
    <Table
      rows={handlers}
      columns={{
        Handler: (handler) => (
          <>
            <Link to={linkTo('/jobs', { handler: handler.name })}>{handler.name}</Link>
            <small>{describeCron(handler) ?? handler.types.join(', ')}</small>
            {handler.partition && <small>{describePartitions(handler)}</small>}
          </>
        ),
        State: (handler) => <Badge state={handler.state}>{describeState(handler)}</Badge>,
        Backlog: ({ name, pending }) => <CountLink count={pending} to={jobs(name, 'pending')} />,
        'Oldest waiting': ({ oldestPendingAt }) => <Time at={oldestPendingAt} />,
        Running: ({ name, running }) => <CountLink count={running} to={jobs(name, 'running')} />,
        Timers: ({ name, scheduled, nextScheduledAt }) => (
          <>
            <CountLink count={scheduled} to={jobs(name, 'scheduled')} />
            {nextScheduledAt && (
              <small>
                next <Time at={nextScheduledAt} />
              </small>
            )}
          </>
        ),
        Dead: ({ name, dead }) => <CountLink count={dead} to={linkTo('/dead', { handler: name })} alarming />,
        Action: ({ name: handler, paused, processes }) => (
          <div class="buttons">
            {processes === 0 && <Action name="forget" label="Forget" on={{ handler }} />}
            <Action name={paused ? 'resume' : 'pause'} label={paused ? 'Resume' : 'Pause'} on={{ handler }} />
          </div>
        ),
      }}
    />
  );
}

function Sources({ sources }: { sources: SourceSummary[] }) {
  return (
    <Table
      rows={sources}
      columns={{
        Source: ({ name, off }) => (
          <>
            <Link to={linkTo('/events', { source: name })}>{name}</Link> {off && <Badge state="off">no key set</Badge>}
          </>
        ),
        'Last accepted': ({ lastAcceptedAt }) => <Time at={lastAcceptedAt} />,
        'Accepted in 24 h': ({ name, accepted }) => (
          <CountLink count={accepted} to={linkTo('/events', { source: name, since: '24h' })} />
        ),
        Held: ({ name, held }) => <CountLink count={held} to={linkTo('/held', { source: name })} alarming />,
        'Refused in 24 h': ({ refusals }) =>
          Object.keys(refusals).length === 0 ? (
            <span class="faint">none</span>
          ) : (
            Object.entries(refusals).map(([reason, count]) => (
              <div>
                <span class="alarm">{formatCount(count)}</span> where {explainRefusal(reason).why}
              </div>
            ))
          ),
      }}
    />
  );
}

export function OverviewPage({ status, period, counts }: { status: Status; period: Period; counts: CountAt[] }) {
  return (
    <Layout title="Overview">
      <Attention concerns={status.attention} />
      {status.sources.every(({ lastAcceptedAt }) => !lastAcceptedAt) && <FirstEvent />}
      <Chart period={period} counts={counts} />
      <h2>Handlers</h2>
      <Handlers handlers={status.handlers} />
      <h2>Sources</h2>
      <Sources sources={status.sources} />
    </Layout>
  );
}
