import type { Sql } from '../../../store/db/database.js';
import { idAt } from '../../../store/db/ids.js';
import { findUnreplayableOutcomes } from '../../../store/events/unreplayable.js';
import { replayDead, replayEnded, replayMissed, withBodies } from '../../../store/jobs/replay.js';
import type { JobKey } from '../../../store/jobs/states.js';
import { countErrors } from '../../../store/reports/dead.js';
import type { HandlerRecord } from '../../../store/reports/handlers.js';
import { findJobs } from '../../../store/reports/listings.js';
import { readJobs } from '../../../store/reports/records.js';
import { findEarlierReplayer, readInterrupted } from '../../../store/reports/replays.js';
import type { Outcome } from '../../outcome.js';
import { badRequest, Problem } from '../../problem.js';
import { findHandler } from '../handler-names.js';
import type { Progress } from '../progress.js';
import { idRange } from '../times.js';
import { requireState } from './jobs.js';
import type { BulkRequest, Effect, Plan, Planner } from './verb.js';

const idsOf = (jobs: JobKey[]) => jobs.map(({ id }) => id);

async function withTheirBodies(sql: Sql, jobs: JobKey[]): Promise<JobKey[]> {
  const kept = new Set(await withBodies(sql, idsOf(jobs)));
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

async function replayJobs(sql: Sql, { state = 'dead', dryRun }: BulkRequest, jobs: JobKey[]): Promise<Effect> {
  const change = state === 'dead' ? replayDead : state === 'missed' ? replayMissed : replayEnded;
  if (!dryRun) return { changed: await change(sql, jobs) };
  return { changed: jobs, errors: await countErrors(sql, jobs) };
}

/**
 * For missed and done jobs. The handler may have handled a missed event under another name, or another event of the
 * same delivery: the original of a released conflict, or the other way round. What it emits now would then be emitted twice.
 */
async function replayGuarded(sql: Sql, request: BulkRequest, jobs: JobKey[]): Promise<Effect> {
  const keepsKeys = request.state === 'done';
  const outcomes = request.force ? undefined : await findUnreplayableOutcomes(sql, idsOf(jobs), { keepsKeys });
  const left: Outcome['left'] = [];
  const safe = jobs.filter(({ id }) => {
    const handlers = outcomes?.get(id);
    if (!handlers) return true;
    const why = `This event's delivery has led, or can still lead, to a job of ${[...handlers].join(', ')}, which is not replayable. If this handler's emits cannot run that again, force the replay.`;
    left.push({ id, code: 'not_replayable', why });
    return false;
  });
  return { ...(await replayJobs(sql, request, safe)), left };
}

/** A call that was cancelled may still have taken effect outside the database. */
async function replayCancelled(sql: Sql, request: BulkRequest, jobs: JobKey[]): Promise<Effect> {
  const interrupted = await readInterrupted(sql, jobs);
  const guarded = request.force ? [] : interrupted.filter(({ replayable }) => !replayable);
  const left = guarded.map(({ id, name }) => ({
    id,
    code: 'not_replayable',
    why: `The job of ${name}, which is not replayable, was cancelled during its call. Check whether the call took effect. If it did not, force the replay.`,
  }));
  const safe = jobs.filter((job) => !guarded.some(({ id, handler }) => id === job.id && handler === job.handler));
  return { ...(await replayJobs(sql, request, safe)), left, interrupted: interrupted.length - guarded.length };
}

/**
 * The newest job of a serial key must run last. So this also takes the jobs that are running, and those that have
 * finished since the preview.
 */
async function planSerial(sql: Sql, request: BulkRequest, handler: HandlerRecord, progress: Progress): Promise<Plan> {
  const range = request.id ? { start: BigInt(request.id), end: BigInt(request.id) + 1n } : idRange(request);
  const own = { handler: handler.storedName, actionId: progress.actionId, sinceId: idAt(progress.seenAt) };
  const replayer = await findEarlierReplayer(sql, own, range);
  return {
    find: findJobs,
    // A pending job is taken only if it starts before this step has locked it.
    narrow: { state: undefined, states: ['done', 'running', 'pending'], seenAt: undefined, oldestFirst: true },
    async apply(found) {
      const jobs = await withTheirBodies(sql, found);
      if (replayer) {
        // Leaving only the jobs that the other replay took could make an older event the last to run.
        const why = `${replayer} has replayed done jobs of ${handler.name} since you looked. Look again first.`;
        return { changed: [], left: jobs.map(({ id }) => ({ id, code: 'changed', why })) };
      }
      if (!request.dryRun) return replayGuarded(sql, request, jobs);
      const records = await readJobs(sql, idsOf(jobs));
      const waiting = records.filter((job) => job.handler === handler.name && job.state === 'pending');
      const waitingIds = new Set(waiting.map(({ eventId }) => eventId));
      return replayGuarded(
        sql,
        request,
        jobs.filter(({ id }) => !waitingIds.has(id)),
      );
    },
  };
}

export const replay: Planner = async (request, sql, _admin, progress) => {
  requireState('Replay', request, ['dead', 'done', 'missed', 'cancelled', 'dismissed']);
  const { state = 'dead' } = request;
  const handler = state === 'done' || state === 'missed' ? await findReplayable(sql, request) : undefined;
  if (state === 'done' && handler?.hasSerialKey) return planSerial(sql, request, handler, progress);
  const apply = handler ? replayGuarded : state === 'cancelled' ? replayCancelled : replayJobs;
  return {
    find: findJobs,
    narrow: { state, oldestFirst: true },
    apply: async (jobs) => apply(sql, request, await withTheirBodies(sql, jobs)),
  };
};
