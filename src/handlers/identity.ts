// Which stored handler each of a process's handlers is. The stored name decides its jobs and idempotency keys.
import { v5 as uuidV5 } from 'uuid';
import { UserError } from '../runtime/user-error.js';
import type { StoredEvent } from '../store/events/stored-event.js';
import type { MergedName, StoredHandler } from '../store/jobs/subscriptions.js';
import { type CheckedHandler, foldName } from './check.js';

// Changing this would change every idempotency key, and outside APIs would take a replay for a new payment.
const IDEMPOTENCY_NAMESPACE = '6c1f0f1e-5d0b-4c7e-9a55-3b8e2f7d41a9';

export interface IdentifiedHandler extends CheckedHandler {
  /** The name that it is stored under: the first that it had. */
  id: string;
  merged: MergedName[];
  /** Stored handlers that are this one too, because it ran under a new name before it got `formerly`. */
  toMerge: string[];
}

function matchesOf({ name, formerly }: CheckedHandler, stored: StoredHandler[]): StoredHandler[] {
  const named = (wanted: string) => stored.filter(({ id, otherNames }) => id === wanted || otherNames.includes(wanted));
  return [...new Set([...formerly, name].flatMap(named))];
}

function identifyOne(handler: CheckedHandler, stored: StoredHandler[]): IdentifiedHandler {
  const { name, formerly } = handler;
  const [first, ...others] = matchesOf(handler, stored);
  const busy = others.find(({ running }) => running);
  if (first && busy) {
    throw new UserError(
      `"${name}" cannot take over "${first.name}" while another process runs "${busy.name}" as a handler of its own. ` +
        'Stop that process first. If that process has crashed, wait for LEASE_SECONDS and start again.',
    );
  }
  const alike = stored.find((other) => other !== first && other.running && foldName(other.name) === foldName(name));
  if (alike) {
    throw new UserError(
      `Another process runs "${alike.name}", and "${name}" differs from it only in case and punctuation, so each event ` +
        `would be handled twice. If they are one handler, give this one name: '${alike.name}'. If not, rename it.`,
    );
  }
  return {
    ...handler,
    id: first?.id ?? formerly[0] ?? name,
    merged: first?.merged ?? [],
    toMerge: others.map(({ id }) => id),
  };
}

export function identify(handlers: CheckedHandler[], stored: StoredHandler[]): IdentifiedHandler[] {
  const identified = handlers.map((handler) => identifyOne(handler, stored));
  for (const { id, name } of identified) {
    const other = identified.find((each) => each.name !== name && (each.id === id || each.toMerge.includes(id)));
    if (other)
      throw new UserError(
        `"${name}" and "${other.name}" are names that one handler has had. Give the new handler another name.`,
      );
  }
  return identified;
}

/** Warns of each new handler that subscribes to the same types as a stored handler which this process lacks. */
export function renameWarnings(handlers: CheckedHandler[], stored: StoredHandler[]): string[] {
  const present = new Set(handlers.flatMap((handler) => matchesOf(handler, stored)));
  const sameTypes = (a: string[], b: string[]) => String([...new Set(a)].sort()) === String(b.toSorted());
  return handlers
    .filter((handler) => matchesOf(handler, stored).length === 0)
    .flatMap(({ name, types }) =>
      stored
        .filter((other) => !present.has(other) && sameTypes(types, other.types))
        .map(
          (other) =>
            `The handler "${name}" is new, and "${other.name}", which has the same subscription, is not here. If it was renamed, ` +
            `add formerly: ['${other.name}'], so that it keeps its jobs, history and idempotency keys.`,
        ),
    );
}

/** The stored name under which the handler first had this event. After a late `formerly`, that is not always its `id`. */
export function storedNameFor({ id, merged }: IdentifiedHandler, event: StoredEvent): string {
  const within = ({ fromId, toId }: MergedName) =>
    BigInt(fromId) <= BigInt(event.id) && BigInt(event.id) <= BigInt(toId);
  return merged.find(within)?.name ?? id;
}

export function idempotencyKeyOf(handler: IdentifiedHandler, event: StoredEvent): string {
  return uuidV5(JSON.stringify([event.source, event.dedupeKey, storedNameFor(handler, event)]), IDEMPOTENCY_NAMESPACE);
}
