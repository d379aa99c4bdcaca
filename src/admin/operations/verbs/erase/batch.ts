import type { Sql } from '../../../../store/db/database.js';
import {
  type Erasable,
  eraseEvents,
  eraseHeld,
  eraseMessages,
  readEmittedHeld,
  readErasable,
} from '../../../../store/events/erasure.js';
import { eraseFromGroups } from '../../../../store/events/groups.js';
import { cancelJobs } from '../../../../store/jobs/cancel.js';
import { filterBodies } from '../../../../store/reports/containing.js';
import { Problem } from '../../../problem.js';
import { type Cascade, isGroupTimeout, isSystem } from './cascade.js';

export const EVENTS_PER_BATCH = 1_000;

/** The family has changed since it was read. The batch is rolled back, and the next step reads the family again. */
export class FamilyChanged extends Problem {
  constructor() {
    super(409, 'changed', 'The events changed during the erasure.');
  }
}

export interface ErasedBatch {
  /** The rows of the step, and the other events, whose bodies were removed. */
  rowIds: string[];
  emittedIds: string[];
  endedJobs: Erasable['jobs'];
}

/** Cancelling waits for a job that is committing, and keeps every other job from adding an event or a message later. */
async function endJobs(sql: Sql, events: Erasable[], force: boolean): Promise<Erasable['jobs']> {
  if (!force && events.some((event) => event.jobs.length > 0 && !isGroupTimeout(event))) throw new FamilyChanged();
  const open = events.flatMap(({ id, jobs }) => jobs.map((job) => ({ id, ...job })));
  const ended = new Set((await cancelJobs(sql, open)).map(({ id, handler }) => `${id}:${handler}`));
  return open.filter(({ id, handler }) => ended.has(`${id}:${handler}`));
}

/** A held emit is spared by the same rule as an event of its type. */
async function heldEmitsToErase(sql: Sql, cascade: Cascade, ids: string[]): Promise<string[]> {
  const { search } = cascade.options;
  const held = await readEmittedHeld(sql, ids);
  const ofSplitType = held.filter(({ parentId, type }) => cascade.get(parentId).splitTypes?.has(type));
  const spared = new Set(ofSplitType.map(({ id }) => id));
  if (search) for (const id of await filterBodies(sql, [...spared], search)) spared.delete(id);
  return held.map(({ id }) => id).filter((id) => !spared.has(id));
}

/**
 * Erases these members in the caller's transaction, with any events that their jobs have committed since the cascade
 * was read. `planned` has all that this step erases, and those late events are added to it.
 */
export async function eraseBatch(
  sql: Sql,
  cascade: Cascade,
  ids: string[],
  planned: Set<string>,
): Promise<ErasedBatch> {
  const events: Erasable[] = [];
  const endedJobs: Erasable['jobs'] = [];
  // Groups come before jobs, because intake takes its locks in that order.
  await eraseFromGroups(sql, ids);
  for (let next = ids; next.length > 0; ) {
    const current = await readErasable(sql, next);
    events.push(...current);
    for (const job of await endJobs(sql, current, cascade.options.force)) endedJobs.push(job);
    await cascade.walk(sql, next);
    next = cascade.below(next, planned).map(({ id }) => id);
    if (events.length + next.length > 2 * EVENTS_PER_BATCH) throw new FamilyChanged();
    for (const id of next) planned.add(id);
  }

  const allIds = events.map(({ id }) => id);
  const losing = events.filter((event) => event.type !== null && (!isSystem(event) || cascade.rows.has(event.id)));
  const losingIds = losing.map(({ id }) => id);
  const withText = losingIds.filter((id) => cascade.get(id).hasText);
  const copyIds = await eraseEvents(sql, losingIds, withText, cascade.options.textMark);
  const heldIds = await eraseHeld(sql, [...ids, ...copyIds, ...(await heldEmitsToErase(sql, cascade, allIds))]);
  await eraseMessages(sql, allIds);
  const eventIds = losing.filter(({ hasBody }) => hasBody).map(({ id }) => id);
  return {
    rowIds: [...eventIds, ...heldIds].filter((id) => cascade.rows.has(id)),
    emittedIds: eventIds.filter((id) => !cascade.rows.has(id)),
    endedJobs,
  };
}
