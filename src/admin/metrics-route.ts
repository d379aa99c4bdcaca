import type { RequestHandler } from 'express';
import { Gauge } from 'prom-client';
import { within } from '../runtime/async.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Admin } from './operations/context.js';
import { readStatus, type Status } from './operations/status.js';

// Well under Prometheus's default scrape timeout, so that an outage shows as a 0 rather than as a missing scrape.
const READ_MS = 4_000;

export function metricsRoute(admin: Admin, { registry }: Metrics): RequestHandler {
  const gauge = (name: string, help: string, ...labelNames: string[]) =>
    new Gauge({ name: `webhook_inbox_${name}`, help, labelNames, registers: [registry] });
  const up = gauge('database_up', 'Whether the database answered this scrape.');
  const stored = {
    backlog: gauge('backlog_jobs', 'Pending jobs.', 'handler'),
    oldest: gauge('oldest_job_age_seconds', 'Time since the event of the oldest pending job arrived.', 'handler'),
    dead: gauge('dead_jobs', 'Dead jobs.', 'handler'),
    unserved: gauge('unserved_jobs', 'Unfinished jobs that no running process subscribes to.', 'handler'),
    paused: gauge('handler_paused', 'Whether the handler is paused.', 'handler'),
    held: gauge('held_deliveries', 'Held deliveries that are neither released nor erased.', 'source'),
  };

  function show(status: Status | undefined): void {
    up.set(status ? 1 : 0);
    for (const each of Object.values(stored)) each.reset();
    for (const { name: handler, pending, oldestPendingAt, dead, unserved, paused } of status?.handlers ?? []) {
      stored.backlog.set({ handler }, pending);
      stored.oldest.set({ handler }, oldestPendingAt ? Math.max(0, Date.now() - oldestPendingAt.getTime()) / 1000 : 0);
      stored.dead.set({ handler }, dead);
      stored.unserved.set({ handler }, unserved);
      stored.paused.set({ handler }, Number(paused));
    }
    for (const { name: source, held } of status?.sources ?? []) stored.held.set({ source }, held);
  }

  return async (_request, response) => {
    const reading = readStatus(admin).catch(() => undefined);
    show((await within(READ_MS, reading)) ? await reading : undefined);
    response.type(registry.contentType).send(await registry.metrics());
  };
}
