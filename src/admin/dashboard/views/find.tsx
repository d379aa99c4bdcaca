import type { HeldRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { formatIssue } from '../../format.js';
import { describeGaps, describeLink } from '../../format-timeline.js';
import { describeAudit } from '../../format-verbs.js';
import type { EventSummary } from '../../operations/events.js';
import type { Timeline, TimelineItem } from '../../operations/find.js';
import { Link } from './controls.js';
import { groupColumns } from './groups.js';
import { JobLine } from './job-actions.js';
import { Layout } from './layout.js';
import { Badge, Empty, EventLink, HeldLink, Table, Time } from './parts.js';
import { linkTo } from './visit.js';

interface EntryProps {
  why: string;
}

function EventEntry({ event, why }: EntryProps & { event: EventSummary }) {
  return (
    <div class="card" id={event.id}>
      <div class="line">
        <h3>{printable(event.type)}</h3>
        <EventLink id={event.id} />
        {event.erasedBy && <Badge state="erased" />}
        {event.jobs.length === 0 && <span class="faint">no jobs</span>}
      </div>
      <small>{why}</small>
      {event.jobs.map((job) => (
        <JobLine job={job} withError />
      ))}
    </div>
  );
}

function HeldEntry({ held, why }: EntryProps & { held: HeldRecord }) {
  const [issue] = held.issues;
  return (
    <div class="card" id={held.id}>
      <div class="line">
        <h3>{`${held.reason === 'conflict' ? 'Conflicting' : 'Invalid'} delivery from ${held.source}`}</h3>
        <HeldLink id={held.id} />
        <Badge state={held.state} />
      </div>
      <small>{why}</small>
      {issue && printable(formatIssue(issue))}
    </div>
  );
}

function Entry({ item }: { item: TimelineItem }) {
  if (item.kind === 'action') {
    const { actor, reason } = item.action;
    return (
      <p>
        <strong>{printable(actor)}</strong> {printable(describeAudit(item.action))}
        {reason && <span class="faint">: {printable(reason)}</span>}
        <small class="line">
          Of the above:{' '}
          {item.subjectIds.slice(0, 5).map((id) => (
            <a class="id" href={`#${id}`}>
              {id}
            </a>
          ))}
        </small>
      </p>
    );
  }
  const why = printable(describeLink(item.link));
  return item.kind === 'event' ? <EventEntry event={item.event} why={why} /> : <HeldEntry held={item.held} why={why} />;
}

export function FindPage({ timeline }: { timeline: Timeline }) {
  const { text, items, groups, shared } = timeline;
  const slowSearch = (
    <>
      Search the whole bodies of <Link to={linkTo('/events', { containing: text })}>events</Link> or of{' '}
      <Link to={linkTo('/held', { containing: text })}>held deliveries</Link>, which is slower.
    </>
  );
  return (
    <Layout title={printable(text)}>
      {describeGaps(timeline).map((gap) => (
        <p class="warning">{gap}</p>
      ))}
      {groups.length > 0 && <Table rows={groups} columns={groupColumns} />}
      <ol class="timeline" aria-label="Timeline">
        {items.map((item) => (
          <li>
            <Time at={item.at} exact />
            <Entry item={item} />
          </li>
        ))}
      </ol>
      {shared.length > 0 && (
        <p class="line">
          Ids that may cover other documents too:
          {shared.map((ref) => (
            <Link to={linkTo('/find', { text: ref })}>{printable(ref)}</Link>
          ))}
        </p>
      )}
      {items.length > 0 ? (
        <p class="faint">Is something missing? {slowSearch}</p>
      ) : (
        <Empty title="No delivery has this file name or id">{slowSearch}</Empty>
      )}
    </Layout>
  );
}
