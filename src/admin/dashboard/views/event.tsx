import { isJoinEvent } from '../../../store/events/app-keys.js';
import type { JobRecord } from '../../../store/reports/records.js';
import { printable, printableLines } from '../../../telemetry/printable.js';
import { formatAge, formatCount, formatSize } from '../../format.js';
import { formatLog } from '../../format-log.js';
import { describeEraser, describeRemoval } from '../../format-timeline.js';
import type { Subject } from '../../operations/links.js';
import { ActionsTaken } from './audit.js';
import { Action, Link } from './controls.js';
import { Descendants } from './descendants.js';
import { JobLine } from './job-actions.js';
import { Layout } from './layout.js';
import { Badge, Empty, EventLink, Facts, HeldLink, Lines, namedValues, Time } from './parts.js';
import { Payload, type PayloadView } from './payload.js';
import type { Attempt as AttemptRecord, EventDetail } from './shown.js';
import { linkTo } from './visit.js';

function Attempt({
  attempt,
  outcome,
  finishedAt,
  durationMs,
  error,
  message,
  frames,
  log,
  isLast,
}: AttemptRecord & { isLast: boolean }) {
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
      {frames && frames.length > 0 && (
        <details>
          <summary>Stack</summary>
          <pre>{printableLines(frames.join('\n'))}</pre>
        </details>
      )}
      {log && (
        <details open={isLast}>
          <summary>Log</summary>
          <pre>{printableLines(formatLog(log).join('\n'))}</pre>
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
            <Attempt {...attempt} isLast={attempt === attempts.at(-1)} />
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

function parentLabelOf(event: EventDetail): string {
  if (isJoinEvent(event)) return 'Latest part';
  return event.source === 'inbox' ? 'Caused by' : 'Emitted by';
}

function EventFacts({ event }: { event: EventDetail }) {
  const { subject, groups, conflictIds, parentId, notBefore } = event;
  const { erasedBy, withdrawn } = describeEraser(event.erasedBy);
  return (
    <Facts
      facts={{
        Event: <span class="id">{event.id}</span>,
        Key: event.key !== null && <span class="id">{printable(event.key)}</span>,
        "Sender's outcome": event.senderOutcome && <Lines text={event.senderOutcome} />,
        Received: <Time at={event.receivedAt} exact />,
        Timer: withdrawn,
        'Timer runs out': notBefore && !withdrawn && (
          <span>
            <Time at={notBefore} exact /> <span class="faint">{formatAge(notBefore)}</span>
          </span>
        ),
        'Dedupe key': event.dedupeKey && <span class="id">{printable(event.dedupeKey)}</span>,
        Size: formatSize(event.size),
        'Erased by': erasedBy,
        About: subject && <SubjectLink {...subject} />,
        [parentLabelOf(event)]: parentId && <EventLink id={parentId} />,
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
  payload: PayloadView;
}

export function EventPage({ event, payload }: EventProps) {
  const { id, jobs, attempts, erasedBy } = event;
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
      <EventFacts event={event} />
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
                `It was ${describeRemoval(erasedBy)}.`
              ) : (
                <>
                  A handler added later gets it through <code>webhook-inbox replay --state missed --handler NAME</code>
                </>
              )}
            </Empty>
          )}
          <Descendants event={event} />
          <ActionsTaken actions={event.actions} />
        </section>
        <Payload title="Payload" size={event.size} {...payload} />
      </div>
    </Layout>
  );
}
