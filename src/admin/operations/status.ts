import { type HandlerStatus, readHandlerStatus, readSourceStatus } from '../../store/reports/status.js';
import type { Admin } from './context.js';

export interface SourceSummary {
  name: string;
  /** It is known here, but has no key, so its URL answers 404. */
  off: boolean;
  lastAcceptedAt: Date | null;
  held: number;
  /** Over the last 24 hours, as is `refusals`. */
  accepted: number;
  refusals: Record<string, number>;
}

export interface Status {
  handlers: HandlerStatus[];
  sources: SourceSummary[];
}

export async function readStatus({ database, registry, keyed }: Admin): Promise<Status> {
  const handlers = await readHandlerStatus(database.admin);
  const sources = await readSourceStatus(database.admin, [...registry.keys()]);
  return {
    handlers,
    sources: sources.map(({ name, lastAcceptedAt, held, recent }) => {
      const { accepted = 0, duplicate: _duplicate, held: _held, ...refusals } = recent;
      return { name, off: registry.has(name) && keyed?.has(name) === false, lastAcceptedAt, held, accepted, refusals };
    }),
  };
}
