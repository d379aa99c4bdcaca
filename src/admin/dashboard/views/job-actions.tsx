import type { JobState as State } from '../../../store/jobs/states.js';
import type { JobRecord } from '../../../store/reports/records.js';
import { Action } from './controls.js';
import { JobState } from './job-state.js';
import { Lines, Time } from './parts.js';
import type { Fields } from './visit.js';

type Verb = 'replay' | 'retry' | 'cancel' | 'dismiss';

const VERBS_BY_STATE: Record<State, Verb[]> = {
  scheduled: ['retry', 'cancel'],
  pending: ['retry', 'cancel'],
  running: ['cancel'],
  done: ['replay'],
  dead: ['replay', 'dismiss'],
  cancelled: ['replay'],
  dismissed: ['replay'],
  missed: ['replay'],
};

/** Each starts with the name of its command, as its confirmation and its record in the audit do. */
const LABELS: Record<Verb, { one: string; all: string }> = {
  replay: { one: 'Replay', all: 'Replay all' },
  retry: { one: 'Retry now', all: 'Retry all now' },
  cancel: { one: 'Cancel', all: 'Cancel all' },
  dismiss: { one: 'Dismiss', all: 'Dismiss all' },
};

function wouldSucceed(verb: Verb, { state, erased, replayable, dueAt }: JobRecord): boolean {
  if (verb === 'retry') return dueAt !== null && dueAt > new Date();
  return verb !== 'replay' || !(erased || (state === 'done' && !replayable));
}

export function JobActions({ job }: { job: JobRecord }) {
  const { eventId: id, handler, state } = job;
  const verbs = VERBS_BY_STATE[state].filter((verb) => wouldSucceed(verb, job));
  if (verbs.length === 0) return null;
  return (
    <div class="buttons">
      {verbs.map((verb) => (
        <Action
          name={verb}
          label={LABELS[verb].one}
          on={{ id, handler, state: verb === 'replay' ? state : undefined }}
        />
      ))}
    </div>
  );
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
        {withError && error && (
          <span class="faint">
            <Lines text={(message || error).slice(0, 200)} />
          </span>
        )}
      </div>
      <JobActions job={job} />
    </div>
  );
}

/** For all the jobs that the filters select. The filters alone decide which buttons there are, and must name a state. */
export function BulkJobActions({ filters, replayable }: { filters: Fields; replayable: boolean }) {
  const state = filters.state?.trim().toLowerCase() as State | undefined;
  const needsHandler = state === 'done' || state === 'missed';
  if (!state || (needsHandler && !filters.handler) || (state === 'done' && !replayable)) return null;
  return (
    <>
      {VERBS_BY_STATE[state].map((verb) => (
        <Action name={verb} label={LABELS[verb].all} on={filters} primary={verb === 'replay'} />
      ))}
    </>
  );
}
