import { hash } from 'node:crypto';
import { largest, smallest } from '../../../../runtime/bigints.js';
import type { Sql } from '../../../../store/db/database.js';
import type { Erasable } from '../../../../store/events/erasure.js';
import { JOB_STATES } from '../../../../store/jobs/states.js';
import { searchFor } from '../../../../store/reports/body-text.js';
import type { HandlerRecord } from '../../../../store/reports/handlers.js';
import { findHeld } from '../../../../store/reports/listings.js';
import type { Outcome } from '../../../outcome.js';
import { eventFinder } from '../../events.js';
import { findExactPage } from '../../exact-page.js';
import { type Filter, toScope } from '../../filter.js';
import { deliveryFinder } from '../../held.js';
import type { Progress } from '../../progress.js';
import { ROWS_PER_STEP } from '../../steps.js';
import type { BulkRequest } from '../verb.js';
import { Cascade, isGroupTimeout, isSystem, type Member } from './cascade.js';

const MAX_PAGING_MS = 10_000;

/** What one step of an erasure is to do. */
export interface ErasurePlan {
  cascade: Cascade;
  /** The rows that are erased, and the descendants that go with them. */
  rows: Member[];
  descendants: Member[];
  /** The jobs that force ends, or would end. */
  jobs: Erasable['jobs'];
  /** What the step reports beside its counts. */
  notes: Pick<Outcome, 'left' | 'leftCount' | 'spared' | 'shared' | 'otherSpellings'>;
  /** The listing's cursor for the next step. */
  nextPlace: string | null;
}

async function cascadeFor(sql: Sql, request: BulkRequest, filter: Filter): Promise<Cascade> {
  const scope = await toScope(sql, { ...filter, cursor: undefined });
  const findEvents = eventFinder(filter);
  return new Cascade({
    search: request.containing ? searchFor(request.containing) : undefined,
    // Sixteen bits tell one erasure's text from another's, and are too few to identify a person.
    textMark: request.containing ? hash('sha256', request.containing, 'buffer').readInt16BE() : undefined,
    dryRun: request.dryRun ?? false,
    withEmitted: request.withEmitted ?? false,
    force: request.force ?? false,
    async select(sql, ids) {
      if (ids.length === 0 || filter.kind || request.held) return new Set();
      // The range keeps the query short, whichever index it uses.
      const numbers = ids.map(BigInt);
      const fromId = String(largest(BigInt(scope.fromId), smallest(...numbers)));
      const after = { id: String(smallest(BigInt(scope.after.id), largest(...numbers) + 1n)), handler: '' };
      return new Set((await findEvents(sql, { ...scope, ids, fromId, after }, ids.length)).map(({ id }) => id));
    },
  });
}

export async function planErasure(
  sql: Sql,
  request: BulkRequest,
  { seenAt, place }: Progress,
  handlers: HandlerRecord[],
): Promise<ErasurePlan> {
  const filter = { ...request, seenAt, states: JOB_STATES };
  const cascade = await cascadeFor(sql, request, filter);
  const endsAt = Date.now() + MAX_PAGING_MS;
  let nextPlace = place ?? null;
  const otherSpellings = new Set<string>();
  // In a long chain, each step reads the rows of all earlier steps again. A step that takes as many new rows as it read
  // again doubles the stretch that is done, and that keeps the whole work linear.
  do {
    const page = await findExactPage(
      sql,
      request.held ? findHeld : deliveryFinder(filter),
      { ...filter, cursor: nextPlace ?? undefined },
      ROWS_PER_STEP,
    );
    await cascade.addRows(
      sql,
      page.items.map(({ id }) => id),
    );
    for (const id of page.otherSpellings) otherSpellings.add(id);
    nextPlace = page.nextCursor;
  } while (nextPlace && cascade.revisited > cascade.rows.size && Date.now() < endsAt);

  const needed = request.force ? new Map<string, Set<string>>() : await cascade.neededRows(sql, seenAt);
  const nameOf = (stored: string) => handlers.find(({ storedName }) => storedName === stored)?.name ?? stored;
  const left = [...needed].map(([id, names]) => ({
    id,
    code: 'unfinished',
    why: `The event, or an event that came from it, had an unfinished or dead job of ${[...names].map(nameOf).sort().join(', ')} when you looked. Let that job end, or force the erasure.`,
  }));
  const familyOf = (ids: string[]) => ({ rows: ids.map((id) => cascade.get(id)), descendants: cascade.below(ids) });
  const all = familyOf([...cascade.rows]);
  const { rows, descendants } = familyOf([...cascade.rows].filter((id) => !needed.has(id)));
  for (const { id } of descendants) otherSpellings.delete(id);
  const notes = {
    otherSpellings: otherSpellings.size,
    left,
    leftCount: left.length,
    spared: [...rows, ...descendants].reduce((sum, { spared = 0 }) => sum + spared, 0),
    shared: rows.filter((row) => row.hasBody && row.namesSeveralDocuments && !row.splitTypes).length,
  };
  const jobs = [...all.rows, ...all.descendants].flatMap((member) => (isGroupTimeout(member) ? [] : member.jobs));
  return { cascade, rows, descendants, jobs, notes, nextPlace };
}

export const losesBody = (descendant: Member) => descendant.hasBody && !isSystem(descendant);

export function countJobs(jobs: Erasable['jobs'], handlers: HandlerRecord[]): Outcome['handlers'] {
  return handlers
    .map(({ name, storedName, waits }) => {
      const own = jobs.filter(({ handler }) => handler === storedName);
      return { name, waits, count: own.length, timers: own.filter(({ isTimer }) => isTimer).length };
    })
    .filter(({ count }) => count > 0);
}
