import type { Sql } from '../../../store/db/database.js';
import { cancelJobs } from '../../../store/jobs/cancel.js';
import { replayDead, replayEnded, replayMissed, retryJobs, withBodies } from '../../../store/jobs/replay.js';
import type { JobKey, JobState } from '../../../store/jobs/states.js';
import { countErrors } from '../../../store/reports/dead.js';
import type { HandlerRecord } from '../../../store/reports/handlers.js';
import { findJobs } from '../../../store/reports/listings.js';
import { badRequest, Problem } from '../../problem.js';
import type { Filter } from '../filter.js';
import { findHandler } from '../handler-names.js';
import type { BulkRequest, Plan, Planner } from './verb.js';

function requireState(verb: string, { state, kind, held }: BulkRequest, states: JobState[]): void {
  if (kind || held) throw badRequest(`This is about jobs, and ${kind ? 'kind' : 'held'} is about held deliveries.`);
  if (state && !states.includes(state))
    throw badRequest(
      `${verb} takes jobs that are ${states.join(', ').replace(/, (?=\w+$)/, ' or ')}, not ${state} ones.`,
      'state',
    );
}

type Changer = (sql: Sql, jobs: JobKey[]) => Promise<JobKey[]>;

function jobPlan({ dryRun }: BulkRequest, sql: Sql, narrow: Filter, change: Changer, foresee?: Changer): Plan {
  return {
    find: findJobs,
    narrow,
    async apply(jobs) {
      if (!dryRun) return { changed: await change(sql, jobs) };
      const changed = (await foresee?.(sql, jobs)) ?? jobs;
      return { changed, errors: await countErrors(sql, changed) };
    },
  };
}

async function withTheirBodies(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  const ids = jobs.map(({ id }) => id);
  const kept = new Set(await withBodies(sql, ids));
  return jobs.filter(({ id }) => kept.has(id));
}

async function findReplayable(sql: Sql, { state, handler, force }: BulkRequest): Promise<HandlerRecord> {
  if (!handler) throw badRequest(`Replaying ${state} jobs needs a handler: say which one should run.`, 'handler');
  const found = await findHandler(sql, handler);
  if (found.replayable || (force && state === 'missed')) return found;
  const rest =
    state === 'done'
      ? ', so its done jobs never run again.'
      : '. If it handled these events under another name, this would repeat its effects. If it did not, force the replay.';
  throw new Problem(409, 'not_replayable', `The handler "${found.name}" is not replayable${rest}`);
}

export const replay: Planner = async (request, sql) => {
  requireState('Replay', request, ['dead', 'done', 'missed', 'cancelled', 'dismissed']);
  const { state = 'dead' } = request;
  const handler = state === 'done' || state === 'missed' ? await findReplayable(sql, request) : undefined;
  const change = state === 'dead' ? replayDead : state === 'missed' ? replayMissed : replayEnded;
  // A newer job of a serial key that has finished since the count must run again too, or an older one has the last word.
  const isSerial = state === 'done' && handler?.hasSerialKey;
  const narrow = { state, oldestFirst: true, ...(isSerial && { seenAt: undefined }) };
  return jobPlan(request, sql, narrow, change, withTheirBodies);
};

export const retry: Planner = (request, sql) => {
  requireState('Retry', request, ['pending', 'scheduled']);
  // A timer runs early only when it is asked for by its id or its state, not along with an outage's failures.
  const states: JobState[] = request.id ? ['pending', 'scheduled'] : ['pending'];
  return jobPlan(request, sql, { states, dueLater: true, oldestFirst: true }, retryJobs);
};

// Newest first, or a serial key would pass to a job that the next step is about to cancel.
export const cancel: Planner = (request, sql) => {
  const states: JobState[] = ['scheduled', 'pending', 'running'];
  requireState('Cancel', request, states);
  return jobPlan(request, sql, { states }, cancelJobs);
};

export const dismissJobs: Planner = (request, sql) => {
  requireState('Dismiss', request, ['dead']);
  return jobPlan(request, sql, { state: 'dead' }, cancelJobs);
};
