import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { inTransaction, type Sql } from '../../store/db/database.js';
import { preferIndexes } from '../../store/jobs/replay.js';
import { type Change, readTime } from '../../store/reports/audit.js';
import { readHandlerRecords } from '../../store/reports/handlers.js';
import type { Position } from '../../store/reports/listings.js';
import { addOutcomes, type Outcome, runSteps, type Step, type Verb } from '../outcome.js';
import { badRequest, parseInput } from '../problem.js';
import { onRecord } from './audit.js';
import type { Admin } from './context.js';
import { filterRule, toCursor } from './filter.js';
import { findHandler } from './handler-names.js';
import { inChange, watched } from './outage.js';
import { findPage } from './search.js';
import { erase } from './verbs/erase.js';
import { dismissDeliveries, release } from './verbs/held.js';
import { cancel, dismissJobs, replay, retry } from './verbs/jobs.js';
import { type BulkRequest, bulkRule, type Plan, type Planner } from './verbs/verb.js';

export { type BulkRequest, bulkRule, type Outcome, type Step, type Verb };

// Each step is a short transaction, so live traffic goes on beside it and the caller can show progress.
const ROWS_PER_STEP = 1_000;
const STEP_MS = 2_000;

const dismiss: Planner = (request, ...rest) => (request.held ? dismissDeliveries : dismissJobs)(request, ...rest);
export const VERBS: Record<Verb, Planner> = { replay, retry, cancel, dismiss, release, erase };

/** Where an action stands. A cursor carries it, so that a client need only send that back. */
interface Progress {
  actionId: string;
  seenAt: Date;
  place: string | undefined;
}

async function progressOf(sql: Sql, { cursor, actionId, seenAt }: BulkRequest): Promise<Progress> {
  if (!cursor) return { actionId: actionId ?? randomUUID(), seenAt: seenAt ?? (await readTime(sql)), place: undefined };
  const [, id, ms, place] = /^(.{36})_(\d{1,13})_(.+)$/s.exec(cursor) ?? [];
  if (!z.guid().safeParse(id).success) throw badRequest('cursor must come from an earlier step.', 'cursor');
  parseInput(filterRule, { cursor: place });
  return { actionId: id as string, seenAt: new Date(Number(ms)), place };
}

async function countByHandler(sql: Sql, rows: Position[]): Promise<Outcome['handlers']> {
  const handlers = rows.some(({ handler }) => handler) ? await readHandlerRecords(sql) : [];
  return handlers
    .map(({ name, storedName, waits }) => ({
      name,
      waits,
      count: rows.filter((row) => row.handler === storedName).length,
    }))
    .filter(({ count }) => count > 0);
}

async function takeStep(sql: Sql, plan: Plan, request: BulkRequest, progress: Progress): Promise<Change<Step>> {
  const { actionId, seenAt, place } = progress;
  const page = await findPage(sql, plan.find, { ...request, seenAt, ...plan.narrow, cursor: place }, ROWS_PER_STEP);
  const none = { count: 0, handlers: [], errors: [], conflicts: 0, emitted: 0, leftCount: 0, left: [] };
  let outcome: Outcome = { ...none, actionId, seenAt: seenAt.toISOString(), sealed: plan.sealed };
  const subjectIds: string[][] = [];
  let next = page.nextCursor;
  const endsAt = Date.now() + STEP_MS;
  while (page.items.length > 0) {
    const rows = page.items.splice(0, plan.rowsAtOnce ?? ROWS_PER_STEP);
    const { changed, alsoAbout = [], ...rest } = await plan.apply(rows);
    const handlers = await countByHandler(sql, changed);
    outcome = addOutcomes(outcome, { ...rest, handlers, count: changed.length, leftCount: rest.left?.length ?? 0 });
    subjectIds.push(
      changed.map(({ id }) => id),
      alsoAbout,
    );
    if (page.items.length > 0 && Date.now() > endsAt) {
      next = toCursor(rows.at(-1) as Position);
      break;
    }
  }
  const answer = { ...outcome, nextCursor: next && `${actionId}_${seenAt.getTime()}_${next}` };
  return { answer, count: outcome.count, subjectIds: subjectIds.flat(), finished: next === null };
}

const NOT_KEPT = '(not kept)';

/** A filter as it goes on record. Text that was searched for may be a person's, which a later erasure must not leave. */
export function recordedFilter(request: BulkRequest): Record<string, string> {
  const { id, source, type, state, error, kind, held, force, since, until, containing, message, messageHash } = request;
  const given = {
    ...{ id, source, type, state, error, kind, held, force },
    since: since?.toISOString(),
    until: until?.toISOString(),
    containing: containing && NOT_KEPT,
    message: (message ?? messageHash) && NOT_KEPT,
  };
  return Object.fromEntries(Object.entries(given).flatMap(([name, value]) => (value ? [[name, String(value)]] : [])));
}

/** Does the next part of a bulk action, or with `dryRun` says what that would do. */
export function bulkStep(admin: Admin, verb: Verb, request: BulkRequest, actor: string): Promise<Step> {
  if (request.dryRun) {
    const foresee = async (sql: Sql) => {
      await preferIndexes(sql);
      const plan = await VERBS[verb](request, sql, admin);
      return (await takeStep(sql, plan, request, await progressOf(sql, request))).answer;
    };
    return watched(admin, () => inTransaction(admin.database.admin, foresee));
  }
  return inChange(admin, async (sql) => {
    const plan = await VERBS[verb](request, sql, admin);
    const progress = await progressOf(sql, request);
    const handler = request.handler && (await findHandler(sql, request.handler)).storedName;
    const stamp = { actor, reason: request.reason, actionId: progress.actionId };
    const action = { action: verb, handler, filter: recordedFilter(request), step: progress.place ?? '' };
    return onRecord(sql, stamp, action, () => takeStep(sql, plan, request, progress));
  });
}

/** All the steps of a bulk action, or of its dry run. */
export function runBulk(admin: Admin, verb: Verb, request: BulkRequest, actor: string): Promise<Outcome> {
  return runSteps((cursor) => bulkStep(admin, verb, { ...request, cursor }, actor));
}
