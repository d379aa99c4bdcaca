import { nextTickAfter } from '../../handlers/cron.js';
import type { Sql } from '../../store/db/database.js';
import { hasAnyHandler } from '../../store/events/activity.js';
import { readIntakeStatus } from '../../store/reports/intake.js';
import { readRetentionStatus } from '../../store/reports/spared.js';
import { readTimedOutGroups, readTimedOutJoins, readUnhandledTypes } from '../../store/reports/stalled.js';
import {
  type HandlerStatus,
  readHandlerStatus,
  readLostDeliveries,
  readSourceStatus,
} from '../../store/reports/status.js';
import type { Concern } from '../attention/concern.js';
import type { HandlerSummary, SourceSummary, Tables } from '../attention/findings.js';
import { needsAttention } from '../attention/index.js';
import type { Admin } from './context.js';

export interface Status extends Tables {
  attention: Concern[];
}

const STARTED_AT = new Date(performance.timeOrigin);

type Reader = Pick<Admin, 'settings' | 'registry' | 'sourcesWithSigningKey'>;

const withNextTick = ({ cron, ...handler }: HandlerStatus): HandlerSummary => ({
  ...handler,
  cron: cron && { ...cron, nextAt: nextTickAfter(cron, new Date()) },
});

async function readSources(sql: Sql, { registry, sourcesWithSigningKey }: Reader): Promise<SourceSummary[]> {
  return (await readSourceStatus(sql, [...registry.keys()])).map(({ name, recent, ...rest }) => {
    const { accepted = 0, duplicate: _duplicate, held: _held, ...refusals } = recent;
    const off = registry.has(name) && sourcesWithSigningKey?.has(name) === false;
    return { name, off, ...rest, accepted, refusals };
  });
}

export async function readStatusFrom(sql: Sql, reader: Reader): Promise<Status> {
  const { settings, registry } = reader;
  const awaitsHandlers = settings.role === 'receiver' && !(await hasAnyHandler(sql));
  const tables = {
    handlers: (await readHandlerStatus(sql)).map(withNextTick),
    sources: await readSources(sql, reader),
    intake: await readIntakeStatus(sql, registry),
    retention: settings.retentionDays ? await readRetentionStatus(sql, settings.retentionDays) : null,
    awaitingHandlersSince: awaitsHandlers ? STARTED_AT : null,
  };
  const attention = needsAttention({
    ...tables,
    lostDeliveries: await readLostDeliveries(sql),
    timedOutGroups: [
      ...(await readTimedOutGroups(sql, settings.groupTimeoutSeconds)),
      ...(await readTimedOutJoins(sql)),
    ],
    unhandledTypes: await readUnhandledTypes(sql),
  });
  return { attention, ...tables };
}

export const readStatus = (admin: Admin): Promise<Status> => readStatusFrom(admin.database.admin, admin);
