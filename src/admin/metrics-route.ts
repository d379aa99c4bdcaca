import type { RequestHandler } from 'express';
import { Counter, Gauge, Registry } from 'prom-client';
import { within } from '../runtime/async.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Admin } from './operations/context.js';
import { readStatus, type Status } from './operations/status.js';

// Well under Prometheus's default scrape timeout, so that an outage shows as a 0 rather than as a missing scrape.
const READ_MS = 4_000;

/** A row for which `value` gives nothing has no series. */
type Table<Row> = [name: string, help: string, value: (row: Row) => number | boolean | undefined][];

const BY_HANDLER: Table<Status['handlers'][number]> = [
  ['backlog_jobs', 'Pending jobs.', (h) => h.pending],
  ['scheduled_jobs', 'Jobs whose timer has not run out.', (h) => h.scheduled],
  [
    'oldest_job_age_seconds',
    'Time since the event of the oldest pending job arrived, or its timer ran out.',
    (h) => (h.oldestPendingAt ? Math.max(0, Date.now() - h.oldestPendingAt.getTime()) / 1000 : 0),
  ],
  ['dead_jobs', 'Dead jobs.', (h) => h.dead],
  ['unserved_jobs', 'Pending and running jobs that no running process subscribes to.', (h) => h.unserved],
  [
    'handler_failing',
    'Whether three attempts in a row have failed, and none has succeeded since.',
    (h) => h.failingSince !== null,
  ],
  ['handler_paused', 'Whether the handler is paused.', (h) => h.paused],
  ['handler_rate_limited', "Whether jobs wait for the handler's rate limit.", (h) => h.rateLimited],
  ['waiting_partitions', 'Partitions whose jobs wait for their turn.', (h) => h.partition?.waiting],
  [
    'rate_limited_partitions',
    "Partitions whose jobs wait for the partition's rate limit.",
    (h) => h.partition?.rateLimited,
  ],
  [
    'last_tick_timestamp_seconds',
    "When a cron handler's latest tick was made. 0 before its first tick.",
    (h) => (h.cron ? (h.cron.lastTickAt?.getTime() ?? 0) / 1000 : undefined),
  ],
];

const BY_SOURCE: Table<Status['sources'][number]> = [
  ['held_deliveries', 'Held deliveries that are not released, dismissed or erased.', (s) => s.held],
];

const BY_SOURCE_HEALTH: Table<Status['intake']['sources'][number]> = [
  ['source_refusing', 'Whether nothing has been accepted since the last refusal.', (s) => s.refusing !== null],
  ['source_silent', 'Whether the source has been quiet for longer than its quietMs.', (s) => s.silence?.exceeded ?? 0],
  [
    'unverified_deliveries',
    'Deliveries that are kept unread until a signing key verifies them.',
    (s) => s.unverified.count,
  ],
  ['unverified_bytes', 'The size of the unverified deliveries.', (s) => s.unverified.bytes],
  [
    'unverified_expiry_timestamp_seconds',
    'When the first unverified delivery expires. +Inf if there are none.',
    (s) => (s.unverified.firstExpiresAt?.getTime() ?? Infinity) / 1000,
  ],
  ['unverified_dropped_total', 'Unverified deliveries that expired or did not fit.', (s) => s.unverified.dropped],
];

/** The metrics that come from the database. Each scrape makes them again, so the series of a forgotten handler disappear. */
function storedMetrics(status: Status | undefined): Registry {
  const registry = new Registry();
  const metric = (name: string, help: string, ...labelNames: string[]) =>
    new (name.endsWith('_total') ? Counter : Gauge)({
      name: `webhook_inbox_${name}`,
      help,
      labelNames,
      registers: [registry],
    });
  function add<Row extends { name: string }>(table: Table<Row>, label: string, rows: Row[]): void {
    for (const [name, help, valueIn] of table) {
      const series = metric(name, help, label);
      for (const row of rows) {
        const value = valueIn(row);
        if (value !== undefined) series.labels(row.name).inc(Number(value));
      }
    }
  }

  metric('database_up', 'Whether the database answered this scrape.').inc(status ? 1 : 0);
  if (!status) return registry;
  metric(
    'awaiting_first_worker',
    'Whether this receiver answers 503 because no process has ever registered a handler.',
  ).inc(status.awaitingHandlersSince ? 1 : 0);
  if (status.retention) {
    metric('retention_spared_bodies', 'Bodies that are past the retention period, and are kept for dead jobs.').inc(
      status.retention.sparedBodies,
    );
  }
  add(BY_HANDLER, 'handler', status.handlers);
  add(BY_SOURCE, 'source', status.sources);
  add(BY_SOURCE_HEALTH, 'source', status.intake.sources);
  return registry;
}

export function metricsRoute(admin: Admin, { registry }: Metrics): RequestHandler {
  // Scrapes need no token and may outrun a slow database, so they share one read.
  let shared: Promise<Status | undefined> | undefined;
  return async (_request, response) => {
    shared ??= readStatus(admin)
      .catch(() => undefined)
      .finally(() => (shared = undefined));
    const reading = shared;
    const stored = storedMetrics((await within(READ_MS, reading)) ? await reading : undefined);
    response.type(registry.contentType).send(`${await registry.metrics()}\n${await stored.metrics()}`);
  };
}
