import { isUtf8 } from 'node:buffer';
import { randomUUID } from 'node:crypto';
import { type ExportRow, readForExport } from '../../store/reports/export.js';
import { onRecord, readClock, type Stamp, stampRule } from './audit.js';
import type { Admin } from './context.js';
import { type Filter, filterRule } from './filter.js';
import { findHandler } from './handler-names.js';
import { deliveryFinder } from './held.js';
import { inChange, watched } from './outage.js';
import { findPage } from './search.js';
import { recordedFilter } from './steps.js';

export const exportRule = filterRule.extend({ reason: stampRule.shape.reason });

const EVENTS_PER_PAGE = 1_000;
const BYTES_PER_READ = 8 * 2 ** 20;

function toLine({ body, ...event }: ExportRow): string {
  const bytes = isUtf8(body) ? { body: body.toString() } : { bodyBase64: body.toString('base64') };
  return `${JSON.stringify({ ...event, ...bytes })}\n`;
}

/** Events and held deliveries that have their body, oldest first, as JSON lines. Each piece is on record before it is given out. */
export async function* exportEvents(admin: Admin, filter: Filter, stamp: Stamp): AsyncGenerator<string> {
  const find = deliveryFinder(filter);
  const sql = admin.database.admin;
  const { seenAt, handler } = await watched(admin, async () => ({
    seenAt: await readClock(admin),
    handler: filter.handler && (await findHandler(sql, filter.handler)).storedName,
  }));
  const actionId = randomUUID();
  let step = 0;
  const record = (count: number, finished: boolean) =>
    inChange(admin, (sql) => {
      const action = { action: 'export', handler, filter: recordedFilter(filter), step: String(step++) };
      const change = { answer: {}, count, subjectIds: [], finished };
      return onRecord(sql, { ...stamp, actionId }, action, async () => change);
    });

  let cursor = filter.cursor;
  do {
    const narrowed = { ...filter, cursor, seenAt, oldestFirst: true };
    const page = await watched(admin, () => findPage(sql, find, narrowed, EVENTS_PER_PAGE));
    let ids = page.items.map(({ id }) => id);
    while (ids.length > 0) {
      const events = await watched(admin, () => readForExport(sql, ids, BYTES_PER_READ));
      const last = events.at(-1);
      if (!last) break;
      ids = ids.slice(ids.indexOf(last.id) + 1);
      await record(events.length, false);
      yield events.map(toLine).join('');
    }
    cursor = page.nextCursor ?? undefined;
  } while (cursor);
  await record(0, true);
}
