import { eraseEvents, eraseHeld, readFamilies } from '../../../store/events/erasure.js';
import { withBodies } from '../../../store/jobs/replay.js';
import { JOB_STATES } from '../../../store/jobs/states.js';
import { countUnverified } from '../../../store/reports/intake.js';
import { readHeld } from '../../../store/reports/records.js';
import { badRequest } from '../../problem.js';
import { filterRule } from '../filter.js';
import { deliveryFinder, requireHeldFilter } from '../held.js';
import { untilOf } from '../times.js';
import type { BulkRequest, Planner } from './verb.js';

/** Text in quotes stands for a whole value, so "42" is not in "ticket 14217". */
function mentions(reason: string, searched: string): boolean {
  const [, value] = /^"(.+)"$/s.exec(searched) ?? [];
  const literal = (value ?? searched).normalize().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
  const pattern = value ? `(?<![\\p{L}\\p{N}])${literal}(?![\\p{L}\\p{N}])` : literal;
  return new RegExp(pattern, 'iu').test(reason.normalize());
}

/** The audit keeps a reason for ever, so a reason must not keep the text that is being erased. */
function refuseRevealingReason({ reason, containing, message }: BulkRequest): void {
  if (reason && [containing, message].some((searched) => searched && mentions(reason, searched))) {
    const advice = 'Give a reason without that text, such as a ticket number.';
    throw badRequest(
      `The reason contains the text to erase, and the audit keeps reasons for ever. ${advice}`,
      'reason',
    );
  }
}

export const erase: Planner = async (request, sql) => {
  const { dryRun, force, held, cursor: _, ...conditions } = request;
  if (held) throw badRequest('To erase only held deliveries, give their kind: invalid or conflict.');
  if (!Object.entries(conditions).some(([name, value]) => name in filterRule.shape && value !== undefined))
    throw badRequest('Erasing needs a filter. To erase everything so far, use until: 0s.');
  if (request.kind) requireHeldFilter(request);
  refuseRevealingReason(request);
  const { count, lastExpiresAt } = await countUnverified(sql, { ...request, until: untilOf(request) });

  return {
    sealed: lastExpiresAt && !request.id ? { count, lastExpiresAt: lastExpiresAt.toISOString() } : undefined,
    find: deliveryFinder(request),
    narrow: { states: JOB_STATES },
    // Each may have emitted any number of events, which go in the same transaction.
    rowsAtOnce: 50,
    async apply(rows) {
      const found = rows.map(({ id }) => id);
      const families = await readFamilies(sql, found);
      const needed = force ? [] : families.filter(({ neededBy }) => neededBy.length > 0);
      const erasable = families.filter((family) => !needed.includes(family));
      const ids = erasable.map(({ id }) => id);
      const left = needed.map(({ id, neededBy }) => ({
        id,
        code: 'unfinished',
        why: `It, or an event that came from it, has an unfinished or dead job of ${neededBy.join(', ')}. Let that end, or force the erasure.`,
      }));
      const toRows = (bodyIds: string[]) => bodyIds.map((id) => ({ id, handler: '' }));
      if (dryRun) {
        const heldIds = (await readHeld(sql, ids)).map(({ id }) => id);
        const emitted = erasable.reduce((sum, family) => sum + family.emitted, 0);
        return { changed: toRows([...heldIds, ...(await withBodies(sql, ids))]), emitted, left };
      }
      const erased = [...(await eraseHeld(sql, ids)), ...(await eraseEvents(sql, ids))];
      const emittedIds = erased.filter((id) => !ids.includes(id));
      const changed = toRows(erased.filter((id) => ids.includes(id)));
      return { changed, emitted: emittedIds.length, alsoAbout: emittedIds, left };
    },
  };
};
