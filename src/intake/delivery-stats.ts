import type { Sql } from '../store/db/database.js';
import { recordActivity, SET_UP_REFUSAL, type SourceActivity } from '../store/events/activity.js';
import type { Delivery, Receipt } from '../store/events/deliveries.js';
import type { Logger } from '../telemetry/log.js';
import { type Metrics, startAtZero } from '../telemetry/metrics.js';
import type { InboxSpan } from '../telemetry/tracing.js';
import { REFUSAL_CODES, type Refusal, UNKNOWN_SOURCE } from './answers.js';

/** The label for every name that is not a source. Anyone can choose such a name, so it must not become a label. */
export const NO_SOURCE = '(unknown)';

const LINES_PER_REASON = 10;
const LOG_WINDOW_MS = 60_000;

interface RefusalDetails {
  span?: InboxSpan | undefined;
  /** Goes only to the log. */
  cause?: string | undefined;
  claimsSignature?: boolean;
}

/** Notes what became of each delivery: in the log, the metrics, its span and the dashboard's counts. */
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

  /** Counters start at zero, because Prometheus's `rate` misses the first increase of a series that did not exist. */
  startCounters(sources: Iterable<string>): void {
    const { deliveries } = this.#metrics;
    startAtZero(deliveries, { source: sources, outcome: ['accepted', 'duplicate', 'held', ...REFUSAL_CODES] });
    startAtZero(deliveries, { source: [NO_SOURCE], outcome: [UNKNOWN_SOURCE.code] });
  }

  kept({ source, body, parsed }: Delivery, { status, eventId, heldId }: Receipt, span: InboxSpan | undefined): void {
    const activity = this.#count(source, status);
    if (status !== 'held') activity.refusedSince = 0;
    const type = 'type' in parsed ? parsed.type : undefined;
    const line = { source, type, eventId, heldId, outcome: status, ...span?.logFields };
    span?.end({ outcome: status, eventId, type, bytes: body.length });
    if (heldId || status === 'held') this.#log.warn(line, 'delivery');
    else this.#log.info(line, 'delivery');
  }

  /** Returns `refusal`. */
  refused(
    source: string,
    refusal: Refusal,
    { span, cause = refusal.advice, claimsSignature }: RefusalDetails,
  ): Refusal {
    const { status, code } = refusal;
    const activity = this.#count(source, code);
    span?.end({ outcome: code, errorType: code });
    if (source !== NO_SOURCE && SET_UP_REFUSAL.test(code)) {
      activity.refusedSince++;
      activity.lastRefusal = code;
    }
    // This delivery is not stored, and every retry is refused too. So it needs an alert even while others get in.
    if (claimsSignature && (status === 413 || status === 415))
      activity.lost = { count: (activity.lost?.count ?? 0) + 1, reason: code };

    const key = `${source} ${code}`;
    const lines = this.#refusalLines.get(key) ?? { source, outcome: code, count: 0 };
    this.#refusalLines.set(key, lines);
    if (++lines.count <= LINES_PER_REASON) {
      const line = { source, outcome: code, status, cause, ...span?.logFields };
      this.#log[status === 503 ? 'error' : 'warn'](line, 'delivery refused');
    }
    return refusal;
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

  /** Returns the activity of the sources that may need an alert. */
  async save(sql: Sql): Promise<SourceActivity[]> {
    if (Date.now() >= this.#windowEndsAt) this.#closeLogWindow();
    const activity = [...this.#unsaved.values()];
    if (activity.length === 0) return [];
    this.#unsaved = new Map();
    try {
      await recordActivity(sql, activity);
    } catch (error) {
      // The counts are put back, so that the chart shows an outage once it is over.
      for (const { source, counts, lost } of activity) {
        const later = this.#activityOf(source);
        later.lost ??= lost;
        for (const [outcome, count] of Object.entries(counts))
          later.counts[outcome] = (later.counts[outcome] ?? 0) + count;
      }
      throw error;
    }
    return activity.filter(({ refusedSince, lost }) => refusedSince > 0 || lost);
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
