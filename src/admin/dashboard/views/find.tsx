import { printable } from '../../../telemetry/printable.js';
import { formatIssue } from '../../format.js';
import { describeGaps, describeLeftOut, describeLink, describeRemoval } from '../../format-timeline.js';
import { describeAudit } from '../../format-verbs.js';
import { Link } from './controls.js';
import { groupColumns } from './groups.js';
import { JobLine } from './job-actions.js';
import { Layout } from './layout.js';
import { Badge, EmittedKey, Empty, EventLink, HeldLink, Lines, Table, Time } from './parts.js';
import type { Held, Timeline, TimelineItem } from './shown.js';
import { linkTo, useMay } from './visit.js';

interface EntryProps {
  why: string;
}

function EventEntry({ event, senderOutcome, leftOut, why }: EntryProps & Extract<TimelineItem, { kind: 'event' }>) {
  return (
    <div class="card" id={event.id}>
      <div class="line">
        <h3>{printable(event.type)}</h3>
        <EventLink id={event.id} />
        {event.erasedBy && <Badge state={describeRemoval(event.erasedBy)} />}
        {event.jobs.length === 0 && <span class="faint">no jobs</span>}
      </div>
      <EmittedKey of={event.key} />
      <small>{why}</small>
      {senderOutcome && (
        <div>
          <span class="faint">Sender's outcome:</span> <Lines text={senderOutcome} />
        </div>
      )}
      {event.jobs.map((job) => (
        <JobLine job={job} withError />
      ))}
      {leftOut > 0 && (
        <div class="faint">
          {describeLeftOut(leftOut)} <Link to={`/events/${event.id}/descendants`}>Show all</Link>
        </div>
      )}
    </div>
  );
}

function HeldEntry({ held, why }: EntryProps & { held: Held }) {
  const issue = held.issues?.[0];
  return (
    <div class="card" id={held.id}>
      <div class="line">
        <h3>{`${held.reason === 'conflict' ? 'Conflicting' : 'Invalid'} delivery from ${held.source}`}</h3>
        <HeldLink id={held.id} />
        <Badge state={held.state} />
      </div>
      <EmittedKey of={held.key} />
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
        {reason && (
          <span class="faint">
            : <Lines text={reason} />
          </span>
        )}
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
  const why = printable(describeLink(item.link, item.kind === 'event' ? item.event.source : undefined));
  return item.kind === 'event' ? <EventEntry {...item} why={why} /> : <HeldEntry held={item.held} why={why} />;
}

export function FindPage({ timeline }: { timeline: Timeline }) {
  const { text, items, groups, shared } = timeline;
  const isMiss = timeline.unsearched !== null;
  const slowSearch = !useMay('reader') ? (
    'A reader or an operator can search the whole bodies.'
  ) : (
    <>
      Search the whole bodies of <Link to={linkTo('/events', { containing: text })}>events</Link> or of{' '}
      <Link to={linkTo('/held', { containing: text })}>held deliveries</Link>, which is slower.
    </>
  );
  return (
    <Layout title={printable(text)}>
      {isMiss && <Empty title="No indexed file name or id matches">{slowSearch}</Empty>}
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
      {!isMiss && <p class="faint">Is something missing? {slowSearch}</p>}
    </Layout>
  );
}
