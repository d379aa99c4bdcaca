import type { AttemptRecord, JobRecord } from '../../../store/reports/records.js';
import { printable, printableLines } from '../../../telemetry/printable.js';
import { formatCount, formatSize } from '../../format.js';
import type { EventDetail } from '../../operations/events.js';
import type { Matches } from '../matches.js';
import { Link } from './controls.js';
import { ReplayOne } from './events.js';
import { Layout } from './layout.js';
import { Badge, Empty, Facts, Time } from './parts.js';
import { Payload } from './payload.js';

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

function Job({ job, attempts, erased }: { job: JobRecord; attempts: AttemptRecord[]; erased: boolean }) {
  return (
    <article class="card job">
      <div class="heading">
        <div class="line">
          <h3>{job.handler}</h3>
          <Badge state={job.state} />
          {job.dueAt && (
            <span class="faint">
              due <Time at={job.dueAt} />
            </span>
          )}
        </div>
        {!erased && <ReplayOne job={job} />}
      </div>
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

export function EventPage({
  event,
  body,
  matches,
}: {
  event: EventDetail;
  body: Buffer | undefined;
  matches: Matches | undefined;
}) {
  const { id, jobs, attempts, groups, conflictIds, erasedBy } = event;
  return (
    <Layout title={printable(event.type)}>
      <Facts
        facts={{
          Event: <span class="id">{id}</span>,
          Received: <Time at={event.receivedAt} exact />,
          'Dedupe key': <span class="id">{printable(event.dedupeKey)}</span>,
          Size: formatSize(event.size),
          'Erased by': erasedBy,
          'Part of':
            groups.length > 0 &&
            groups.map(({ key, kind, received, total }) => (
              <Link to={`/groups/${key}`}>{`${kind} group, ${received} of ${total}`}</Link>
            )),
          'Held conflicts':
            conflictIds.length > 0 &&
            conflictIds.map((heldId) => (
              <Link class="id" to={`/held/${heldId}`}>
                {heldId}
              </Link>
            )),
        }}
      />
      <div class="columns">
        <section>
          <div class="heading">
            <h2>Handlers</h2>
          </div>
          {jobs.map((job) => (
            <Job job={job} attempts={attempts.filter(({ handler }) => handler === job.handler)} erased={!body} />
          ))}
          {jobs.length === 0 && (
            <Empty title="This event has no jobs">
              {body ? (
                <>
                  A handler added later gets it through <code>webhook-inbox replay --state missed --handler NAME</code>
                </>
              ) : (
                'It was erased.'
              )}
            </Empty>
          )}
        </section>
        <Payload title="Payload" body={body} size={event.size} matches={matches} path={`/events/${id}`} />
      </div>
    </Layout>
  );
}
