import type * as z from 'zod';
import { readErrorGroups } from '../../store/reports/dead-by-error.js';
import type { Disclosure } from '../disclosure.js';
import type * as wire from '../wire/index.js';
import type { Admin } from './context.js';
import { type deadListRule, listDead } from './dead.js';
import { findHandler } from './handler-names.js';

/** Groups by message would tell a viewer which jobs quote the same value. So a viewer's groups ignore the messages. */
export async function listDeadFor(
  admin: Admin,
  input: z.output<typeof deadListRule>,
  { mayRead }: Disclosure,
): Promise<z.output<typeof wire.DeadGroupPage>> {
  if (mayRead) return listDead(admin, input);
  const { handler, cursor, limit } = input;
  const sql = admin.database.admin;
  const found = await readErrorGroups(sql, handler && (await findHandler(sql, handler)).storedName, cursor, limit + 1);
  return {
    items: found.slice(0, limit).map((group) => ({ ...group, message: null, messageHash: null })),
    nextCursor: found.length > limit ? String(cursor + limit) : null,
  };
}
