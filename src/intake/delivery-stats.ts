import type { Sql } from '../store/db/database.js';
import { recordActivity, type SourceActivity } from '../store/events/activity.js';
import type { Delivery, Receipt } from '../store/events/deliveries.js';
import type { Logger } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Refusal } from './answers.js';

/** Stands for every name that is not a source, since a stranger chooses those. */
export const NO_SOURCE = '(unknown)';

const LINES_PER_REASON = 10;
const LOG_WINDOW_MS = 60_000;

/** Notes what became of each delivery: in the log, the metrics and the dashboard's counts. */
export class DeliveryStats {
  readonly #log: Logger;
  readonly #metrics: Metrics;
  #unsaved = new Map<string, SourceActivity>();
  #refusalLines = new Map<string, { source: string; outcome: string; count: number }>();
  #windowEndsAt = Date.now() + LOG_WINDOW_MS;

  constructor(log: Logger, metrics: Metrics) {
    this.#log = log;
    this.#metrics = metrics;
  }

  kept({ source, parsed }: Delivery, { status, eventId, heldId }: Receipt): void {
    const activity = this.#count(source, status);
    if (status !== 'held') activity.refusedSince = 0;
    const line = { source, type: 'type' in parsed ? parsed.type : undefined, eventId, heldId, outcome: status };
    if (heldId || status === 'held') this.#log.warn(line, 'delivery');
    else this.#log.info(line, 'delivery');
  }

  /** `cause` is for the log alone. */
  refused(source: string, { status, code, advice }: Refusal, cause = advice): void {
    const activity = this.#count(source, code);
    // A browser's GET, a broken upload or our own outage says nothing of how the sender is set up.
    if (source !== NO_SOURCE && [401, 404, 413, 415].includes(status)) {
      activity.refusedSince++;
      activity.lastRefusal = code;
    }
    const key = `${source} ${code}`;
    const lines = this.#refusalLines.get(key) ?? { source, outcome: code, count: 0 };
    this.#refusalLines.set(key, lines);
    if (++lines.count > LINES_PER_REASON) return;
    this.#log[status === 503 ? 'error' : 'warn']({ source, outcome: code, status, cause }, 'delivery refused');
  }

  #activityOf(source: string): SourceActivity {
    let activity = this.#unsaved.get(source);
    if (!activity) {
      activity = { source, counts: {}, refusedSince: 0 };
      this.#unsaved.set(source, activity);
    }
    return activity;
  }

  #count(source: string, outcome: string): SourceActivity {
    const activity = this.#activityOf(source);
    activity.counts[outcome] = (activity.counts[outcome] ?? 0) + 1;
    this.#metrics.deliveries.inc({ source, outcome });
    return activity;
  }

  async save(sql: Sql): Promise<void> {
    if (Date.now() >= this.#windowEndsAt) this.#closeLogWindow();
    const activity = [...this.#unsaved.values()];
    if (activity.length === 0) return;
    this.#unsaved = new Map();
    try {
      await recordActivity(sql, activity);
    } catch (error) {
      // Kept, so that the chart shows an outage once it is over.
      for (const { source, counts } of activity) {
        const later = this.#activityOf(source).counts;
        for (const [outcome, count] of Object.entries(counts)) later[outcome] = (later[outcome] ?? 0) + count;
      }
      throw error;
    }
  }

  #closeLogWindow(): void {
    for (const { count, ...line } of this.#refusalLines.values()) {
      if (count > LINES_PER_REASON)
        this.#log.warn({ ...line, count: count - LINES_PER_REASON }, 'more deliveries refused');
    }
    this.#refusalLines.clear();
    this.#windowEndsAt = Date.now() + LOG_WINDOW_MS;
  }
}
