import { dismissHeld } from '../../../store/events/held.js';
import { findHeld } from '../../../store/reports/listings.js';
import { describeRelease } from '../../format.js';
import { badRequest, Problem } from '../../problem.js';
import { applyRelease, isReleased, planRelease, refuseUnseenConflict, requireHeldFilter, showHeld } from '../held.js';
import type { Effect, Planner } from './verb.js';

export const dismissDeliveries: Planner = (request, sql) => {
  requireHeldFilter(request);
  if (request.state) throw badRequest('Those deliveries are dismissed already.', 'state');
  return {
    find: findHeld,
    narrow: {},
    async apply(rows) {
      const found = rows.map(({ id }) => id);
      const ids = request.dryRun ? found : await dismissHeld(sql, found);
      return { changed: ids.map((id) => ({ id, handler: '' })) };
    },
  };
};

export const release: Planner = (request, sql, admin) => {
  requireHeldFilter(request);
  const leave = (id: string, why: string): Effect => ({ changed: [], left: [{ id, why }] });

  async function releaseOne(id: string): Promise<Effect> {
    const held = await showHeld(sql, id);
    if (request.kind !== 'conflict') refuseUnseenConflict(held);
    const delivery = await planRelease(sql, admin, held, request.force ?? false);
    const released = { changed: [{ id, handler: '' }], conflicts: Number(held.reason === 'conflict') };
    if (request.dryRun) return 'issues' in delivery.parsed ? leave(id, describeRelease({ status: 'held' })) : released;
    const result = await applyRelease(sql, id, delivery);
    if (!('eventId' in result && isReleased(result))) return leave(id, describeRelease(result));
    return { ...released, alsoAbout: [result.eventId] };
  }

  return {
    find: findHeld,
    narrow: { oldestFirst: true },
    rowsAtOnce: 1,
    async apply([row]) {
      const id = row?.id as string;
      return releaseOne(id).catch((error) => {
        if (error instanceof Problem) return leave(id, error.message);
        throw error;
      });
    },
  };
};
