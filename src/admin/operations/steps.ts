import { randomUUID } from 'node:crypto';
import { inTransaction, type Sql } from '../../store/db/database.js';
import { preferIndexes } from '../../store/jobs/replay.js';
import type { Change } from '../../store/reports/audit.js';
import { readHandlerRecords } from '../../store/reports/handlers.js';
import type { Position } from '../../store/reports/listings.js';
import { addOutcomes, emptyOutcome, type Outcome, type Step, type Verb } from '../outcome.js';
import { earlierAnswer, onRecord } from './audit.js';
import type { Admin } from './context.js';
import { findExactPage } from './exact-page.js';
import { toCursor } from './filter.js';
import { findHandler } from './handler-names.js';
import { inChange, watched } from './outage.js';
import { beginStep, cursorOf, type Progress, stepNameOf } from './progress.js';
import type { BulkRequest, Plan, Planner, Stepper } from './verbs/verb.js';

// Each step is a short transaction, so live traffic goes on beside it and the caller can show progress.
export const ROWS_PER_STEP = 1_000;
const STEP_MS = 2_000;

const NOT_KEPT = '(not kept)';

/** A filter as it goes on record. Text that was searched for may name a person, and no erasure edits the audit. */
export function recordedFilter(request: BulkRequest): Record<string, string> {
  const { id, source, type, state, error, kind, held, force, since, until, containing, message, messageHash } = request;
  const given = {
    ...{ id, source, type, state, error, kind, held, force },
    withEmitted: request.withEmitted,
    unverified: request.unverified,
    since: since?.toISOString(),
    until: until?.toISOString(),
    containing: containing && NOT_KEPT,
    message: (message ?? messageHash) && NOT_KEPT,
  };
  return Object.fromEntries(Object.entries(given).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}

async function countByHandler(sql: Sql, rows: Position[], timers: Position[]): Promise<Outcome['handlers']> {
  const countOf = (jobs: Position[], storedName: string) => jobs.filter(({ handler }) => handler === storedName).length;
  const handlers = rows.some(({ handler }) => handler) ? await readHandlerRecords(sql) : [];
  return handlers
    .map(({ name, storedName, waits }) => ({
      name,
      waits,
      count: countOf(rows, storedName),
      ...(timers.length > 0 && { timers: countOf(timers, storedName) }),
    }))
    .filter(({ count }) => count > 0);
}

async function takeStep(sql: Sql, plan: Plan, request: BulkRequest, progress: Progress): Promise<Change<Step>> {
  const { actionId, seenAt, place } = progress;
  const page = await findExactPage(
    sql,
    plan.find,
    { ...request, seenAt, ...plan.narrow, cursor: place },
    ROWS_PER_STEP,
  );
  let outcome: Outcome = { ...emptyOutcome(actionId, seenAt), otherSpellings: page.otherSpellings.length };
  const subjectIds: string[][] = [];
  let next = page.nextCursor;
  const endsAt = Date.now() + STEP_MS;
  while (page.items.length > 0) {
    const rows = page.items.splice(0, plan.rowsAtOnce ?? ROWS_PER_STEP);
    const { changed, timers = [], alsoAbout = [], ...rest } = await plan.apply(rows);
    const handlers = await countByHandler(sql, changed, timers);
    outcome = addOutcomes(outcome, { ...rest, handlers, count: changed.length, leftCount: rest.left?.length ?? 0 });
    subjectIds.push(
      changed.map(({ id }) => id),
      alsoAbout,
    );
    if (page.items.length > 0 && Date.now() > endsAt) {
      next = toCursor(rows.at(-1) as Position);
      // The next step reads the rest of this page again, and counts its other spellings.
      const last = BigInt((rows.at(-1) as Position).id);
      outcome.otherSpellings = page.otherSpellings.filter(
        (id) => BigInt(id) < last === Boolean(plan.narrow.oldestFirst),
      ).length;
      break;
    }
  }
  const answer = { ...outcome, nextCursor: next && cursorOf({ ...progress, place: next }) };
  return {
    answer,
    count: outcome.count,
    jobs: outcome.handlers,
    subjectIds: subjectIds.flat(),
    finished: next === null,
  };
}

/** A transaction without the operators' lock, with the planner settings that changes have. */
export function inReading<Result>({ database }: Admin, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  return inTransaction(database.admin, async (sql) => {
    await preferIndexes(sql);
    return work(sql);
  });
}

/** Puts one step of a bulk action on record. */
export async function recorderOf(sql: Sql, verb: Verb, request: BulkRequest, progress: Progress, actor: string) {
  const handler = request.handler && (await findHandler(sql, request.handler)).storedName;
  const stamp = { actor, reason: request.reason, actionId: progress.actionId };
  const action = { action: verb, handler, filter: recordedFilter(request), step: stepNameOf(progress) };
  return {
    earlierAnswer: (sql: Sql) => earlierAnswer<Step>(sql, progress.actionId, action),
    /** For the transaction that ends the step. A repeat of the request gets its answer. */
    step: (sql: Sql, work: () => Promise<Change<Step>>) => onRecord(sql, stamp, action, work),
    /** For an earlier transaction of the step, which a repeat of the request may do again. */
    part: (sql: Sql, work: () => Promise<Change<Outcome>>) =>
      onRecord(sql, stamp, { ...action, step: randomUUID() }, work),
  };
}

/** For a verb whose every step is one transaction, which also puts the step on record. */
export function stepperOf(verb: Verb, planner: Planner): Stepper {
  return (admin, asked, actor) => {
    if (asked.dryRun) {
      const foresee = async (sql: Sql) => {
        const { progress, request } = await beginStep(sql, asked);
        const plan = await planner(request, sql, admin, progress);
        return (await takeStep(sql, plan, request, progress)).answer;
      };
      return watched(admin, () => inReading(admin, foresee));
    }
    return inChange(admin, async (sql) => {
      const { progress, request } = await beginStep(sql, asked);
      const plan = await planner(request, sql, admin, progress);
      const recorder = await recorderOf(sql, verb, request, progress, actor);
      return recorder.step(sql, () => takeStep(sql, plan, request, progress));
    });
  };
}
