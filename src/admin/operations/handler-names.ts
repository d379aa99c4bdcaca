import { suggest } from '../../runtime/user-error.js';
import type { Sql } from '../../store/db/database.js';
import { type HandlerRecord, readHandlerRecords } from '../../store/reports/handlers.js';
import { Problem } from '../problem.js';

/** Finds a handler by its current name, or by any name that it had before. */
export async function findHandler(sql: Sql, typed: string): Promise<HandlerRecord> {
  const handlers = await readHandlerRecords(sql);
  const handler =
    handlers.find(({ name }) => name === typed) ??
    handlers.find(({ storedName, otherNames }) => storedName === typed || otherNames.includes(typed)) ??
    handlers.find(({ name }) => name.toLowerCase() === typed.trim().toLowerCase());
  if (handler) return handler;
  const names = handlers.map(({ name }) => name);
  throw new Problem(404, 'not_found', `There is no handler "${typed}".${suggest(typed, names)}`, 'handler');
}
