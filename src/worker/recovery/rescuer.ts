import { type ExpiredLease, findExpiredLeases } from '../../store/jobs/leases.js';
import type { JobResult } from '../../store/jobs/queue.js';
import { endTransactionsOf } from '../../store/jobs/transaction.js';
import type { ErrorReport } from '../../telemetry/describe-error.js';
import type { WorkerDeps } from '../deps.js';
import { errorFields } from '../outcomes.js';

// A crash takes every job of its process with it, and does not say whose fault it was. One crash is most likely
// nobody's. A job that is lost again becomes a suspect and runs alone, and only a crash while alone can kill it.
export const CRASHES_UNTIL_SUSPECT = 2;
const CRASHES_UNTIL_DEAD = 4;
const LEASES_PER_PASS = 1_000;

const CRASH: ErrorReport = {
  name: 'WorkerCrashed',
  frames: [],
  message: 'The process that held this job crashed, froze or lost the database, and its lease ran out.',
};

function verdictOn({ attempts, maxAttempts, crashes, alone }: ExpiredLease): Pick<JobResult, 'outcome' | 'suspect'> {
  const spent = attempts + 1;
  if (alone && (spent >= maxAttempts || crashes + 1 >= CRASHES_UNTIL_DEAD)) return { outcome: 'dead' };
  return { outcome: 'crashed', suspect: crashes + 1 >= CRASHES_UNTIL_SUSPECT || spent + 1 >= maxAttempts };
}

/** Takes back the jobs of processes that have stopped renewing them. Returns whether there may be more. */
export async function recoverExpiredLeases(
  { database, completer }: WorkerDeps,
  renewOwn: () => Promise<void>,
): Promise<boolean> {
  if ((await findExpiredLeases(database.queue, 1)).length === 0) return false;
  // After a stall this process's own leases have run out too, and they should not count as crashes.
  await renewOwn();
  const leases = await findExpiredLeases(database.queue, LEASES_PER_PASS);
  await endTransactionsOf(database.queue, leases);
  await Promise.all(
    leases.map((lease) => {
      const { handler, eventId, claim, keyed } = lease;
      const ending = { handler, eventId, claim, keyed, ...verdictOn(lease), ...errorFields(CRASH) };
      return completer.recordFailure(ending, lease.attempts + 1, CRASH);
    }),
  );
  return leases.length === LEASES_PER_PASS;
}
