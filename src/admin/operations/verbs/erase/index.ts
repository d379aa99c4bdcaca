// A family can have any size. So a step reads its family outside any transaction, and then erases it in short ones.
import type { Sql } from '../../../../store/db/database.js';
import { countOrphaned } from '../../../../store/events/erasure.js';
import type { Change } from '../../../../store/reports/audit.js';
import { readHandlerRecords } from '../../../../store/reports/handlers.js';
import { countUnverified } from '../../../../store/reports/intake.js';
import { addOutcomes, emptyOutcome, type Outcome, type Step } from '../../../outcome.js';
import type { Admin } from '../../context.js';
import { beforeChange, inChange, watched } from '../../outage.js';
import { beginStep, cursorOf, type Progress } from '../../progress.js';
import { inReading, recorderOf } from '../../steps.js';
import { untilOf } from '../../times.js';
import type { BulkRequest, Stepper } from '../verb.js';
import { EVENTS_PER_BATCH, eraseBatch, FamilyChanged } from './batch.js';
import { countJobs, type ErasurePlan, losesBody, planErasure } from './plan.js';
import { checkErasure } from './request.js';
import { eraseUnverifiedStep } from './unverified.js';

// The next step reads the family again. So a step erases for several times as long as reading took, which keeps the
// whole work linear. It must still end before a client gives up.
const STEP_MS = { least: 10_000, most: 60_000, perReadingMs: 5 };

/** Runs each statement in its own transaction, so that reading a large family holds no connection for long. */
const statementwise = (admin: Admin) =>
  ({
    query: (text: string, values?: unknown[]) => inReading(admin, (sql) => sql.query(text, values)),
    keyring: admin.database.admin.keyring,
  }) as Sql;

/** An outcome with nothing counted yet. */
async function startOutcome(sql: Sql, request: BulkRequest, { actionId, seenAt }: Progress): Promise<Outcome> {
  const { count, lastExpiresAt } = await countUnverified(sql, { ...request, until: untilOf(request) });
  const sealed = lastExpiresAt && !request.id ? { count, lastExpiresAt: lastExpiresAt.toISOString() } : undefined;
  return { ...emptyOutcome(actionId, seenAt), sealed };
}

/** Adds what is reported once all rows of the step are done. */
async function finishStep(
  sql: Sql,
  request: BulkRequest,
  progress: Progress,
  plan: ErasurePlan,
  sum: Outcome,
): Promise<Step> {
  const { notes, nextPlace } = plan;
  const orphaned = request.containing && !nextPlace ? await countOrphaned(sql) : 0;
  const nextCursor = nextPlace && cursorOf({ ...progress, place: nextPlace, round: 0 });
  return { ...addOutcomes(sum, { ...notes, orphaned }), nextCursor };
}

async function readStep(admin: Admin, request: BulkRequest, progress: Progress) {
  const sql = statementwise(admin);
  const handlers = await readHandlerRecords(sql);
  const plan = await planErasure(sql, request, progress, handlers);
  return { plan, handlers, start: await startOutcome(sql, request, progress) };
}

async function foresee(admin: Admin, asked: BulkRequest): Promise<Step> {
  const { progress, request } = await beginStep(admin.database.admin, asked);
  const { plan, handlers, start } = await readStep(admin, request, progress);
  const counted = addOutcomes(start, {
    count: plan.rows.filter(({ hasBody }) => hasBody).length,
    emitted: plan.descendants.filter(losesBody).length,
    handlers: countJobs(plan.jobs, handlers),
  });
  return finishStep(statementwise(admin), request, progress, plan, counted);
}

async function eraseStep(admin: Admin, asked: BulkRequest, actor: string): Promise<Step> {
  const startedAt = Date.now();
  const pool = admin.database.admin;
  const reading = <Result>(work: () => Promise<Result>) => beforeChange(admin, work);
  const { progress, request } = await reading(() => beginStep(pool, asked));
  const recorder = await reading(() => recorderOf(pool, 'erase', request, progress, actor));
  const earlier = await reading(() => recorder.earlierAnswer(pool));
  if (earlier) return earlier;
  const { plan, handlers, start } = await reading(() => readStep(admin, request, progress));
  const stepMs = Math.min(STEP_MS.most, Math.max(STEP_MS.least, (Date.now() - startedAt) * STEP_MS.perReadingMs));

  // Children come before their parents, and the rows come last. If the erasure is cut short, the same filter then finds
  // the rows again, and nothing is left below an event that has been erased.
  const unerased = plan.descendants.filter(({ erasedByOperator, jobs }) => !erasedByOperator || jobs.length > 0);
  const queue = [...unerased.reverse(), ...plan.rows].map(({ id }) => id);
  const planned = new Set(plan.descendants.map(({ id }) => id));
  let sum = start;

  async function eraseFrom(sql: Sql, position: number): Promise<Change<Outcome>> {
    const ids = queue.slice(position, position + EVENTS_PER_BATCH);
    const { rowIds, emittedIds, endedJobs } = await eraseBatch(sql, plan.cascade, ids, planned);
    const count = rowIds.length;
    const ended = request.force ? countJobs(endedJobs, handlers) : [];
    const answer = addOutcomes(sum, { count, emitted: emittedIds.length, handlers: ended });
    return {
      answer,
      count,
      jobs: ended,
      emitted: emittedIds.length,
      subjectIds: [...rowIds, ...emittedIds],
      finished: false,
    };
  }

  async function eraseRest(sql: Sql, position: number): Promise<Change<Step>> {
    const change = await eraseFrom(sql, position);
    const unforced = request.force ? [] : countJobs(plan.jobs, handlers);
    const answer = await finishStep(sql, request, progress, plan, addOutcomes(change.answer, { handlers: unforced }));
    return { ...change, answer, finished: answer.nextCursor === null };
  }

  try {
    for (let position = 0; ; position += EVENTS_PER_BATCH) {
      if (queue.length - position <= EVENTS_PER_BATCH)
        return await inChange(admin, (sql) => recorder.step(sql, () => eraseRest(sql, position)));
      if (sum.count + sum.emitted > 0 && Date.now() > startedAt + stepMs) break;
      sum = await inChange(admin, (sql) => recorder.part(sql, () => eraseFrom(sql, position)));
    }
  } catch (error) {
    if (!(error instanceof FamilyChanged)) throw sum === start ? error : partlyDone(error);
  }
  const answer = { ...sum, nextCursor: cursorOf({ ...progress, round: progress.round + 1 }) };
  return inChange(admin, (sql) =>
    recorder.step(sql, async () => ({ answer, count: 0, subjectIds: [], finished: false })),
  );
}

/** Earlier batches of the step have committed, so the error must not say that nothing was changed. */
const partlyDone = (error: unknown) => Object.assign(error as Error, { changed: 'unknown' });

export const erase: Stepper = async (admin, request, actor) => {
  checkErasure(request);
  if (request.unverified) return eraseUnverifiedStep(admin, request, actor);
  return request.dryRun ? watched(admin, () => foresee(admin, request)) : eraseStep(admin, request, actor);
};
