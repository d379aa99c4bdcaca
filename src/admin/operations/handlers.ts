import type { Sql } from '../../store/db/database.js';
import { deleteJobs, readUnservedJobs } from '../../store/jobs/cancel.js';
import { setPaused } from '../../store/jobs/pause.js';
import { dropEndedSubscriptions } from '../../store/jobs/subscriptions.js';
import { readAudit } from '../../store/reports/audit.js';
import { type HandlerRecord, readHandlerRecords } from '../../store/reports/handlers.js';
import { Problem } from '../problem.js';
import { onRecord, type Stamp } from './audit.js';
import type { Admin } from './context.js';
import { findHandler } from './handler-names.js';
import { inChange } from './outage.js';
import { idRange } from './times.js';

export async function listHandlerNames({ database }: Admin): Promise<string[]> {
  return (await readHandlerRecords(database.admin)).map(({ name }) => name);
}

/** If somebody paused the handler after the operator looked, the operator does not know why, and must not resume it. */
async function refuseUnseenPause(sql: Sql, { name, storedName }: HandlerRecord, seenAt: Date): Promise<void> {
  const { start, end } = idRange({ since: seenAt });
  const scope = { fromId: String(start), toId: String(end), action: 'pause', handler: storedName };
  const [pause] = await readAudit(sql, scope, 1);
  if (pause) throw new Problem(409, 'changed', `${pause.actor} has paused ${name} since you looked. Look again first.`);
}

export function pauseHandler(
  admin: Admin,
  name: string,
  paused: boolean,
  stamp: Stamp,
): Promise<{ handler: string; paused: boolean }> {
  return inChange(admin, async (sql) => {
    const handler = await findHandler(sql, name);
    return onRecord(sql, stamp, { action: paused ? 'pause' : 'resume', handler: handler.storedName }, async () => {
      if (!paused && stamp.seenAt) await refuseUnseenPause(sql, handler, stamp.seenAt);
      await setPaused(sql, handler.storedName, paused);
      return { answer: { handler: handler.name, paused }, count: 1, subjectIds: [], finished: true };
    });
  });
}

/** Stops making jobs that no running process would take, and deletes those that exist. */
export function forgetHandler(
  admin: Admin,
  typed: string,
  { dryRun }: { dryRun?: boolean | undefined },
  stamp: Stamp,
): Promise<{ handler: string; cancelled: number }> {
  return inChange(admin, async (sql) => {
    const { name, storedName, waits } = await findHandler(sql, typed);
    const readJobs = async () => {
      const jobs = await readUnservedJobs(sql, storedName);
      if (jobs.length > 0 || waits === 'not running') return jobs;
      const advice = 'Remove its file and restart first, or pause it.';
      throw new Problem(409, 'still_running', `A process still runs "${name}". ${advice}`);
    };
    if (dryRun) return { handler: name, cancelled: (await readJobs()).length };

    return onRecord(sql, stamp, { action: 'forget', handler: storedName }, async () => {
      const stillRuns = await dropEndedSubscriptions(sql, storedName);
      const subjectIds = (await deleteJobs(sql, await readJobs())).map(({ id }) => id);
      if (!stillRuns) await setPaused(sql, storedName, false);
      const count = subjectIds.length;
      return { answer: { handler: name, cancelled: count }, count, subjectIds, finished: true };
    });
  });
}
