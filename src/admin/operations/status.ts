import { hasAnyHandler } from '../../store/events/activity.js';
import { type IntakeStatus, readIntakeStatus } from '../../store/reports/intake.js';
import { type HandlerStatus, readHandlerStatus, readSourceStatus } from '../../store/reports/status.js';
import type { Admin } from './context.js';

export interface SourceSummary {
  name: string;
  /** This process knows the source but has no signing key for it, so the source's URL answers 404. */
  off: boolean;
  lastAcceptedAt: Date | null;
  held: number;
  oldestHeldAt: Date | null;
  /** Over the last 24 hours, as is `refusals`. */
  accepted: number;
  refusals: Record<string, number>;
}

export interface Status {
  handlers: HandlerStatus[];
  sources: SourceSummary[];
  intake: IntakeStatus;
  /** When this receiver started, if it answers 503 because no process has ever registered a handler. */
  awaitingHandlersSince: Date | null;
}

const STARTED_AT = new Date(performance.timeOrigin);

export async function readStatus({ database, settings, registry, sourcesWithSigningKey }: Admin): Promise<Status> {
  const awaitsHandlers = settings.role === 'receiver' && !(await hasAnyHandler(database.admin));
  const handlers = await readHandlerStatus(database.admin);
  const sources = await readSourceStatus(database.admin, [...registry.keys()]);
  return {
    handlers,
    intake: await readIntakeStatus(database.admin, registry),
    awaitingHandlersSince: awaitsHandlers ? STARTED_AT : null,
    sources: sources.map(({ name, recent, ...rest }) => {
      const { accepted = 0, duplicate: _duplicate, held: _held, ...refusals } = recent;
      return {
        name,
        off: registry.has(name) && sourcesWithSigningKey?.has(name) === false,
        ...rest,
        accepted,
        refusals,
      };
    }),
  };
}
