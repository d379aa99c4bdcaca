import type { AttemptRecord, JobRecord } from '../../../store/reports/records.js';
import { printable, printableLines } from '../../../telemetry/printable.js';
import { formatCount, formatSize, plural } from '../../format.js';
import type { EventDetail, EventSummary } from '../../operations/events.js';
import type { Subject } from '../../operations/links.js';
import { ActionsTaken } from './audit.js';
import { Action, Link } from './controls.js';
import { eventColumns } from './events.js';
import { JobLine } from './job-actions.js';
import { Layout } from './layout.js';
import { Badge, Empty, EventLink, Facts, HeldLink, namedValues, Table, Time } from './parts.js';
import { Payload, type PayloadView } from './payload.js';
import { linkTo } from './visit.js';

function Attempt({ attempt, outcome, finishedAt, durationMs, error, message, frames }: AttemptRecord) {
  return (
    <li>
      <div class="line">
        <span>Attempt {attempt}</span>
        <Badge state={outcome} />
        <span class="faint">
          <Time at={finishedAt} exact />
          {durationMs !== null && ` · ${formatCount(durationMs)} ms`}
        </span>
      </div>
      {error && <pre>{printableLines(message ? `${error}: ${message}` : error)}</pre>}
      {frames.length > 0 && (
        <details>
          <summary>Stack</summary>
          <pre>{printableLines(frames.join('\n'))}</pre>
        </details>
      )}
    </li>
  );
}

function Job({ job, attempts }: { job: JobRecord; attempts: AttemptRecord[] }) {
  return (
    <article class="card job">
      <JobLine job={job} />
      {attempts.length > 0 && (
        <ol>
          {attempts.map((attempt) => (
            <Attempt {...attempt} />
          ))}
        </ol>
      )}
    </article>
  );
}

function SubjectLink({ kind, id }: Subject) {
  if (kind === 'group') return <Link to={`/groups/${id}`}>its group</Link>;
  return kind === 'event' ? <EventLink id={id} /> : <HeldLink id={id} />;
}

function EventFacts({ event, subject }: { event: EventDetail; subject: Subject | null }) {
  const { groups, conflictIds, parentId, notBefore } = event;
  return (
    <Facts
      facts={{
        Event: <span class="id">{event.id}</span>,
        Received: <Time at={event.receivedAt} exact />,
        'Timer runs out': notBefore && <Time at={notBefore} exact />,
        'Dedupe key': <span class="id">{printable(event.dedupeKey)}</span>,
        Size: formatSize(event.size),
        'Erased by': event.erasedBy,
        About: subject && <SubjectLink {...subject} />,
        [event.source === 'inbox' ? 'Caused by' : 'Emitted by']: parentId && <EventLink id={parentId} />,
        'Part of':
          groups.length > 0 &&
          groups.map(({ key, kind, received, total }) => (
            <Link to={`/groups/${key}`}>{`${kind} group, ${received} of ${total}`}</Link>
          )),
        'Held conflicts': conflictIds.length > 0 && conflictIds.map((id) => <HeldLink id={id} />),
        Headers: namedValues(event.headers),
        Query: namedValues(event.query),
      }}
    />
  );
}

interface EventProps {
  event: EventDetail;
  /** What one of the inbox's own events is about. */
  subject: Subject | null;
  /** The first of the events that its jobs emitted. */
  emitted: EventSummary[];
  payload: PayloadView;
}

export function EventPage({ event, subject, emitted, payload }: EventProps) {
  const { id, jobs, attempts, childCount, erasedBy } = event;
  const { Event, Type, Jobs } = eventColumns();
  const buttons = (
    <>
      <Link class="button" to={linkTo('/find', { text: id })}>
        Timeline
      </Link>
      {!erasedBy && <Action name="erase" label="Erase" on={{ id }} />}
    </>
  );
  return (
    <Layout title={printable(event.type)} aside={buttons}>
      <EventFacts event={event} subject={subject} />
      <div class="columns">
        <section>
          <div class="heading">
            <h2>Handlers</h2>
          </div>
          {jobs.map((job) => (
            <Job job={job} attempts={attempts.filter(({ handler }) => handler === job.handler)} />
          ))}
          {jobs.length === 0 && (
            <Empty title="This event has no jobs">
              {erasedBy ? (
                'It was erased.'
              ) : (
                <>
                  A handler added later gets it through <code>webhook-inbox replay --state missed --handler NAME</code>
                </>
              )}
            </Empty>
          )}
          {childCount > 0 && (
            <>
              <h2>
                Emitted {plural(childCount, 'event')}
                {childCount > emitted.length && `, of which these are the first ${emitted.length}`}
              </h2>
              <Table rows={emitted} columns={{ Event, Type, Jobs }} />
            </>
          )}
          <ActionsTaken actions={event.actions} />
        </section>
        <Payload title="Payload" size={event.size} {...payload} />
      </div>
    </Layout>
  );
}
