// What the list of concerns is made from.
import type { IntakeStatus } from '../../store/reports/intake.js';
import type { RetentionStatus } from '../../store/reports/spared.js';
import type { TimedOutGroups, UnhandledType } from '../../store/reports/stalled.js';
import type { CronStatus, HandlerStatus, LostDeliveries } from '../../store/reports/status.js';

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

export interface HandlerSummary extends HandlerStatus {
  cron: (CronStatus & { nextAt: Date | null }) | null;
}

export interface Tables {
  handlers: HandlerSummary[];
  sources: SourceSummary[];
  intake: IntakeStatus;
  /** Null if this process has no `RETENTION_DAYS`. */
  retention: RetentionStatus | null;
  /** When this receiver started, if it answers 503 because no process has ever registered a handler. */
  awaitingHandlersSince: Date | null;
}

/** All that is known of the inbox's health. */
export interface Findings extends Tables {
  lostDeliveries: LostDeliveries[];
  timedOutGroups: TimedOutGroups[];
  unhandledTypes: UnhandledType[];
}
