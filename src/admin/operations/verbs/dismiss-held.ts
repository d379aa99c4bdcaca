import { dismissHeld } from '../../../store/events/held.js';
import { findHeld } from '../../../store/reports/listings.js';
import { badRequest } from '../../problem.js';
import { requireHeldFilter } from '../held.js';
import type { Planner } from './verb.js';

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
