import { endExpiredAttempts, findExpiredLeases, hasExpiredLeases } from '../../store/jobs/leases.js';
import { endTransactionsOf } from '../../store/jobs/transaction.js';
import type { ErrorReport } from '../../telemetry/describe-error.js';
import type { WorkerDeps } from '../deps.js';
import { outcomeOfCrash } from '../outcomes.js';

const LEASES_PER_PASS = 1_000;

const CRASH: ErrorReport = {
  name: 'WorkerCrashed',
  frames: [],
  message: 'The process that ran this job crashed, froze or lost the database, and its lease ran out.',
};

/** Takes back the jobs of processes that have stopped renewing them. Returns whether there may be more. */
export async function rescueExpiredLeases(
  { database, completer }: WorkerDeps,
  renewOwn: () => Promise<void>,
): Promise<boolean> {
  if (!(await hasExpiredLeases(database.queue))) return false;
  // After a stall this process's own leases have run out too, and they should not count as crashes.
  await renewOwn();
  const leases = await findExpiredLeases(database.queue, LEASES_PER_PASS);
  await endTransactionsOf(database.queue, [...leases, ...(await endExpiredAttempts(database.queue))]);
  await Promise.all(
    leases.map((lease) => {
      const { handler, eventId, claim, hasSerialKey, name, type, attempts } = lease;
      const update = { handler, eventId, claim, hasSerialKey, outcome: outcomeOfCrash(lease) };
      return completer.recordFailure(update, { name, type, attempt: attempts + 1, report: CRASH, wasLost: true });
    }),
  );
  return leases.length === LEASES_PER_PASS;
}
