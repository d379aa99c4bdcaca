import { suggest } from '../../runtime/user-error.js';
import type { Sql } from '../../store/db/database.js';
import { cancelJobs } from '../../store/jobs/cancel.js';
import { withAdminLock } from '../../store/jobs/replay.js';
import { dropEndedSubscriptions, readHandlers, setPaused } from '../../store/jobs/subscriptions.js';
import { notFound, Problem } from '../problem.js';
import type { Admin } from './context.js';

export async function findHandler(sql: Sql, name: string): Promise<{ name: string; replayable: boolean }> {
  const handlers = await readHandlers(sql);
  const handler = handlers.find((each) => each.name === name);
  if (handler) return handler;
  throw notFound(
    `There is no handler "${name}".${suggest(
      name,
      handlers.map((each) => each.name),
    )}`,
  );
}

export async function pauseHandler(
  { database }: Admin,
  name: string,
  paused: boolean,
): Promise<{ handler: string; paused: boolean }> {
  await findHandler(database.admin, name);
  await withAdminLock(database.admin, (sql) => setPaused(sql, name, paused));
  return { handler: name, paused };
}

/** Stops making jobs that no running process would take, and cancels those that exist. */
export async function forgetHandler(
  { database }: Admin,
  name: string,
): Promise<{ handler: string; cancelled: number }> {
  await findHandler(database.admin, name);
  return withAdminLock(database.admin, async (sql) => {
    const stillRuns = await dropEndedSubscriptions(sql, name);
    const cancelled = await cancelJobs(sql, { handler: name });
    if (!stillRuns) await setPaused(sql, name, false);
    if (!stillRuns || cancelled > 0) return { handler: name, cancelled };
    throw new Problem(
      409,
      'still_running',
      `A process still runs "${name}". Remove its file and restart first, or pause it.`,
    );
  });
}
