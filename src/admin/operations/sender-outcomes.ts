import type { Source } from '../../sources/define.js';
import { describeStored } from '../../sources/interpret.js';
import type { SourceRegistry } from '../../sources/registry.js';
import type { Sql } from '../../store/db/database.js';
import { type EventRecord, readBodies } from '../../store/reports/records.js';

const MAX_LENGTH = 500;
// This process may also be taking deliveries, which must not wait while it parses many large bodies.
const MAX_BYTES_PARSED = 4 * 2 ** 20;

function outcomeIn(source: Source, body: Buffer, name: string): string | undefined {
  try {
    const outcome = source.outcomeOf?.(describeStored(source, body, name).payload, name);
    return typeof outcome === 'string' && outcome ? outcome.slice(0, MAX_LENGTH) : undefined;
  } catch {
    // A mistake in a source's code must not take away the page that shows the event.
    return undefined;
  }
}

/** What the senders say of their own work, by event id. */
export async function readSenderOutcomes(
  sql: Sql,
  registry: SourceRegistry,
  events: EventRecord[],
): Promise<Map<string, string | undefined>> {
  const wanted = events.filter(({ source }) => registry.get(source)?.outcomeOf).map(({ id }) => id);
  const bodies = await readBodies(sql, wanted, MAX_BYTES_PARSED);
  return new Map(
    bodies.map(({ id, source, name, body }) => [id, outcomeIn(registry.get(source) as Source, body, name)]),
  );
}
