import type { IdentifiedHandler } from '../../handlers/identity.js';
import type { InboxEvent } from '../../sources/event-types.js';
import { keyJobs, readJobsWithoutKey } from '../../store/jobs/serial.js';
import { describeError } from '../../telemetry/describe-error.js';
import type { WorkerDeps } from '../deps.js';
import { toInboxEvent } from '../event.js';
import { tellOnError } from '../execute/results.js';
import { outcomeOfDeath } from '../outcomes.js';

const MAX_JOBS = 500;
const MAX_BYTES = 8 * 2 ** 20;

/** A partition's waiting jobs are queued as the jobs of one serial key are. */
function serialKeyOf({ code }: IdentifiedHandler, event: InboxEvent): string | null {
  const key = code.partition ? code.partition.key(event) : code.serialKey?.(event);
  if (key == null) return null;
  if (typeof key === 'string' || typeof key === 'number') return String(key);
  throw new TypeError(
    `${code.partition ? 'partition.key' : 'serialKey'} must return a string, a number or nothing, and cannot be async.`,
  );
}

/**
 * Computes and stores the serial keys of the oldest new jobs. Intake cannot do that, since it may lack the handler's
 * code.
 */
export async function keyOldestJobs(
  handler: IdentifiedHandler,
  fromDueAt: string,
  { database, completer, log }: WorkerDeps,
): Promise<{ eventIds: string[]; more: boolean }> {
  const read = await readJobsWithoutKey(database.queue, handler, fromDueAt, MAX_JOBS, MAX_BYTES);
  // A job that this process cannot decrypt is left for another process. So are later jobs, which must not overtake it.
  const end = read.findIndex(({ event }) => event.unreadable?.missingKeyId);
  const unreadable = read[end]?.event.unreadable;
  if (unreadable) completer.reportMissingKey(unreadable);
  const jobs = unreadable ? read.slice(0, end) : read;
  const keys: { eventId: string; key: string | null }[] = [];
  const deaths: Promise<void>[] = [];
  let bytes = 0;
  for (const { event: stored, attempts } of jobs) {
    let event: InboxEvent | undefined;
    bytes += stored.body.length;
    try {
      event = toInboxEvent(stored);
      keys.push({ eventId: stored.id, key: serialKeyOf(handler, event) });
    } catch (error) {
      const attempt = attempts + 1;
      const update = {
        handler: handler.id,
        eventId: stored.id,
        claim: null,
        hasSerialKey: false,
        outcome: outcomeOfDeath({ attempts }),
      };
      deaths.push(
        completer.recordFailure(update, {
          name: handler.name,
          type: stored.type,
          attempt,
          report: describeError(error),
        }),
      );
      if (event) tellOnError(handler, error, { event, attempt, outcome: 'dead' }, log);
    }
  }
  if (keys.length > 0) await keyJobs(database.queue, handler.id, keys);
  await Promise.all(deaths);
  return { eventIds: jobs.map(({ event }) => event.id), more: jobs.length === MAX_JOBS || bytes >= MAX_BYTES };
}
