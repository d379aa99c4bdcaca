import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { HandlerRecord } from '../../../store/reports/handlers.js';
import type { JobRecord } from '../../../store/reports/records.js';
import { printable } from '../../../telemetry/printable.js';
import { Action } from './controls.js';
import { Badge, Time } from './parts.js';
import type { Fields } from './visit.js';

type Verb = 'replay' | 'retry' | 'cancel' | 'dismiss';

/** The actions that would succeed on this job. */
function verbsFor({ state, erased, replayable, dueAt }: JobRecord): Verb[] {
  if (state === 'running') return ['cancel'];
  if (state === 'pending' || state === 'scheduled')
    return dueAt && dueAt > new Date() ? ['retry', 'cancel'] : ['cancel'];
  const replay: Verb[] = erased || (state === 'done' && !replayable) ? [] : ['replay'];
  return state === 'dead' ? [...replay, 'dismiss'] : replay;
}

const LABELS = { replay: 'Replay', retry: 'Run now', cancel: 'Cancel', dismiss: 'Dismiss' };

export function JobActions({ job }: { job: JobRecord }) {
  const { eventId: id, handler, state } = job;
  const verbs = verbsFor(job);
  if (verbs.length === 0) return null;
  return (
    <div class="buttons">
      {verbs.map((verb) => (
        <Action
          name={verb}
          label={state === 'done' ? 'Run again' : LABELS[verb]}
          on={{ id, handler, state: verb === 'replay' ? state : undefined }}
        />
      ))}
    </div>
  );
}

export const Handlers = createContext<HandlerRecord[]>([]);

export function JobState({ job: { handler, state } }: { job: JobRecord }) {
  const { waits, rateLimited } = useContext(Handlers).find(({ name }) => name === handler) ?? {};
  if (state === 'pending' && !waits && rateLimited) return <Badge state={state}>pending: rate limit</Badge>;
  if (state !== 'pending' || !waits) return <Badge state={state} />;
  return <Badge state={waits}>{`pending: its handler is ${waits}`}</Badge>;
}

export function JobLine({ job, withError }: { job: JobRecord; withError?: boolean }) {
  const { handler, dueAt, error, message } = job;
  return (
    <div class="heading">
      <div class="line">
        <strong>{handler}</strong>
        <JobState job={job} />
        {dueAt && (
          <span class="faint">
            due <Time at={dueAt} />
          </span>
        )}
        {withError && error && <span class="faint">{printable((message || error).slice(0, 200))}</span>}
      </div>
      <JobActions job={job} />
    </div>
  );
}

/** For all the jobs that the filters select, of which `jobs` is a page. The filters must say which state is meant. */
export function BulkJobActions({ jobs, filters }: { jobs: JobRecord[]; filters: Fields }) {
  const { state, handler } = filters;
  if (!state || (!handler && (state === 'done' || state === 'missed'))) return null;
  return (
    <>
      {[...new Set(jobs.flatMap(verbsFor))].map((verb) => (
        <Action
          name={verb}
          label={verb === 'retry' ? 'Run all now' : `${LABELS[verb]} all`}
          on={filters}
          primary={verb === 'replay'}
        />
      ))}
    </>
  );
}
