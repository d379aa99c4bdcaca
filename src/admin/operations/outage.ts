import { within } from '../../runtime/async.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import type { Sql } from '../../store/db/database.js';
import { withAdminLock } from '../../store/jobs/replay.js';
import { Problem } from '../problem.js';
import type { Admin } from './context.js';

const PATIENCE_MS = 1_500;
const PROBE_MS = 4_000;

/** Probes the database through another pool, because the admin's own connection may be busy with a slow but healthy query. */
async function requireAnswer({ database }: Admin): Promise<void> {
  if (database.embedded) return;
  const cause = await within(PROBE_MS, database.intake.query('select')).then(
    (answered) => (answered ? undefined : `no answer in ${PROBE_MS / 1000} s`),
    messageOf,
  );
  if (cause) throw new Problem(503, 'database_unreachable', `The database cannot be reached (${cause}).`);
}

/** Lets `work` take its time, but fails within seconds if the database is down or frozen. */
export async function watched<Result>(admin: Admin, work: () => Promise<Result>): Promise<Result> {
  const working = work();
  const ended = working.catch(() => {});
  while (!(await within(PATIENCE_MS, ended))) await Promise.race([requireAnswer(admin), ended]);
  return working.catch(async (error) => {
    if (!(error instanceof Problem || error instanceof UserError)) await requireAnswer(admin);
    throw error;
  });
}

function failureOf(error: unknown, changed: Problem['changed']): Error {
  if (error instanceof UserError || (error instanceof Problem && error.status < 500)) return error;
  const problem =
    error instanceof Problem ? error : new Problem(503, 'unavailable', `The request failed: ${messageOf(error)}.`);
  return Object.assign(problem, { changed });
}

/** Reads what a change needs. If that fails, the problem says that nothing was changed. */
export function beforeChange<Result>(admin: Admin, work: () => Promise<Result>): Promise<Result> {
  return watched(admin, work).catch((error) => Promise.reject(failureOf(error, 'no')));
}

/** Makes a change in one transaction. If that fails, the problem's `changed` says whether it may have been made. */
export async function inChange<Result>(admin: Admin, work: (sql: Sql) => Promise<Result>): Promise<Result> {
  let stage = 'working' as 'working' | 'committing' | 'abandoned';
  try {
    return await watched(admin, () =>
      withAdminLock(admin.database.admin, async (sql) => {
        const result = await work(sql);
        // A frozen database may wake after the operator has been told that nothing was changed.
        if (stage === 'abandoned') throw new Error('The change was given up.');
        stage = 'committing';
        return result;
      }),
    );
  } catch (error) {
    const changed = stage === 'committing' ? 'unknown' : 'no';
    stage = 'abandoned';
    throw failureOf(error, changed);
  }
}
