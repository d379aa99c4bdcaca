import type { JobRecord } from '../../../store/reports/records.js';
import { describeJobState } from '../../format-timeline.js';
import { Badge, EventLink } from './parts.js';

function toneOf({ state, wait }: JobRecord): string {
  if (wait?.reason === 'paused' || wait?.reason === 'not running') return wait.reason;
  return wait?.reason === 'retry' ? 'failed' : state;
}

/** A job's state with why the job waits, and a link to the job ahead of it. */
export function JobState({ job }: { job: JobRecord }) {
  return (
    <>
      <Badge state={toneOf(job)}>{describeJobState(job)}</Badge>
      {job.wait?.aheadId && (
        <small>
          behind <EventLink id={job.wait.aheadId} />
        </small>
      )}
    </>
  );
}
