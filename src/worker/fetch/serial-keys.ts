import type { CheckedHandler } from '../../handlers/check.js';
import type { StoredEvent } from '../../store/jobs/queue.js';
import { keyJobs, readUnkeyed } from '../../store/jobs/serial.js';
import { describeError } from '../../telemetry/describe-error.js';
import type { WorkerDeps } from '../deps.js';
import { toInboxEvent } from '../event.js';
import { errorFields } from '../outcomes.js';

const MAX_JOBS = 500;
const MAX_BYTES = 8 * 2 ** 20;

function serialKeyOf({ code }: CheckedHandler, event: StoredEvent): string | null {
  const key = code.serialKey?.(toInboxEvent(event));
  if (key == null) return null;
  if (typeof key === 'string' || typeof key === 'number') return String(key);
  throw new TypeError('serialKey must return a string, a number or nothing, and cannot be async.');
}

/** Queues the oldest new jobs behind their serial keys. Intake cannot, since it may not have the handler's code. */
export async function keyOldestJobs(
  handler: CheckedHandler,
  deps: WorkerDeps,
): Promise<{ keyed: number; more: boolean }> {
  const events = await readUnkeyed(deps.database.queue, handler, MAX_JOBS, MAX_BYTES);
  const keys: { eventId: string; key: string | null }[] = [];
  const deaths: Promise<void>[] = [];
  let bytes = 0;
  for (const event of events) {
    bytes += event.body.length;
    try {
      keys.push({ eventId: event.id, key: serialKeyOf(handler, event) });
    } catch (error) {
      const report = describeError(error);
      const job = { handler: handler.name, eventId: event.id, claim: null, keyed: false };
      deaths.push(deps.completer.recordFailure({ ...job, outcome: 'dead', ...errorFields(report) }, 1, report));
    }
  }
  if (keys.length > 0) await keyJobs(deps.database.queue, handler.name, keys);
  await Promise.all(deaths);
  return { keyed: keys.length, more: events.length === MAX_JOBS || bytes >= MAX_BYTES };
}
