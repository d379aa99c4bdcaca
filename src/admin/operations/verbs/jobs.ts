import type { Sql } from '../../../store/db/database.js';
import { cancelJobs } from '../../../store/jobs/cancel.js';
import { retryJobs } from '../../../store/jobs/replay.js';
import type { JobKey, JobState } from '../../../store/jobs/states.js';
import { countErrors } from '../../../store/reports/dead.js';
import { findJobs } from '../../../store/reports/listings.js';
import { readScheduled } from '../../../store/reports/timers.js';
import { badRequest } from '../../problem.js';
import type { Filter } from '../filter.js';
import type { BulkRequest, Plan, Planner } from './verb.js';

export function requireState(verb: string, { state, kind, held }: BulkRequest, states: JobState[]): void {
  if (kind || held) throw badRequest(`This is about jobs, and ${kind ? 'kind' : 'held'} is about held deliveries.`);
  if (state && !states.includes(state))
    throw badRequest(
      `${verb} takes jobs that are ${states.join(', ').replace(/, (?=\w+$)/, ' or ')}, not ${state} ones.`,
      'state',
    );
}

type Changer = (sql: Sql, jobs: JobKey[]) => Promise<JobKey[]>;

function jobPlan({ dryRun }: BulkRequest, sql: Sql, narrow: Filter, change: Changer): Plan {
  return {
    find: findJobs,
    narrow,
    async apply(jobs) {
      if (!dryRun) return { changed: await change(sql, jobs) };
      const timers = narrow.state === 'dead' ? [] : await readScheduled(sql, jobs);
      return { changed: jobs, timers, errors: await countErrors(sql, jobs) };
    },
  };
}

export const retry: Planner = (request, sql) => {
  requireState('Retry', request, ['pending', 'scheduled']);
  // A timer runs early only when it is asked for by its id or its state, not along with an outage's failures.
  const states: JobState[] = request.id ? ['pending', 'scheduled'] : ['pending'];
  return jobPlan(request, sql, { states, dueLater: true, oldestFirst: true }, retryJobs);
};

// Cancel goes newest first. Otherwise a serial key would pass to a job that the next step is about to cancel.
export const cancel: Planner = (request, sql) => {
  const states: JobState[] = ['scheduled', 'pending', 'running'];
  requireState('Cancel', request, states);
  return jobPlan(request, sql, { states }, cancelJobs);
};

export const dismissJobs: Planner = (request, sql) => {
  requireState('Dismiss', request, ['dead']);
  return jobPlan(request, sql, { state: 'dead' }, cancelJobs);
};
