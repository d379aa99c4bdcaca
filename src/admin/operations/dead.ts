import * as z from 'zod';
import { type DeadGroup, readDeadGroups } from '../../store/reports/dead.js';
import type { Admin } from './context.js';
import { filterRule, limitRule } from './filter.js';
import { findHandler } from './handler-names.js';
import type { Page } from './search.js';

export type { DeadGroup };

export const deadListRule = filterRule.pick({ handler: true, message: true }).extend({
  cursor: z.coerce.number().pipe(z.int32().min(0, 'must come from an earlier answer')).default(0),
  limit: limitRule.unwrap().default(100),
});

export async function listDead(
  { database }: Admin,
  { handler, message, cursor, limit }: z.output<typeof deadListRule>,
): Promise<Page<DeadGroup>> {
  const storedName = handler && (await findHandler(database.admin, handler)).storedName;
  const found = await readDeadGroups(database.admin, { handler: storedName, message }, cursor, limit + 1);
  return { items: found.slice(0, limit), nextCursor: found.length > limit ? String(cursor + limit) : null };
}
