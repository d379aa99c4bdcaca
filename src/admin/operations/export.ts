import { isUtf8 } from 'node:buffer';
import { hash, randomUUID } from 'node:crypto';
import { countForExport, type ExportRow, readForExport } from '../../store/reports/export.js';
import type { Disclosure } from '../disclosure.js';
import { onRecord, readClock, type Stamp, stampRule } from './audit.js';
import type { Admin } from './context.js';
import { findExactPage } from './exact-page.js';
import { type Filter, filterRule } from './filter.js';
import { findHandler } from './handler-names.js';
import { deliveryFinder } from './held.js';
import { inChange, watched } from './outage.js';
import { recordedFilter } from './steps.js';
import { asOf } from './times.js';

export const exportRule = filterRule.extend({
  ...stampRule.shape,
  actionId: stampRule.shape.actionId.describe('A UUID of yours. With `seenAt`, a repeated export is on record once.'),
});

const EVENTS_PER_PAGE = 10_000;
const EVENTS_PER_READ = 1_000;
const BYTES_PER_READ = 8 * 2 ** 20;

function toLine({ body, ...event }: ExportRow): string {
  const bytes = isUtf8(body) ? { body: body.toString() } : { bodyBase64: body.toString('base64') };
  return `${JSON.stringify({ ...event, ...bytes })}\n`;
}

/** The ids of the events and held deliveries that the filter selected at `seenAt`, oldest first, a page at a time. */
async function* selectIds(admin: Admin, filter: Filter, seenAt: Date) {
  const find = deliveryFinder(filter);
  let cursor = filter.cursor;
  do {
    const narrowed = { ...asOf(filter, seenAt), cursor, seenAt, oldestFirst: true };
    const page = await watched(admin, () => findExactPage(admin.database.admin, find, narrowed, EVENTS_PER_PAGE));
    yield { ids: page.items.map(({ id }) => id), otherSpellings: page.otherSpellings.length };
    cursor = page.nextCursor ?? undefined;
  } while (cursor);
}

/** What an export with the same filter and `seenAt` would hold. */
export async function countExport(admin: Admin, filter: Filter, seenAt: Date) {
  const sum = { count: 0, held: 0, system: 0, otherSpellings: 0 };
  for await (const { ids, otherSpellings } of selectIds(admin, filter, seenAt)) {
    const more = await watched(admin, () => countForExport(admin.database.admin, ids));
    sum.otherSpellings += otherSpellings;
    for (const name of ['count', 'held', 'system'] as const) sum[name] += more[name];
  }
  return { ...sum, seenAt };
}

/** Events and held deliveries that have their body, oldest first, as JSON lines. Each piece is on record before it is given out. */
export async function* exportEvents(
  admin: Admin,
  asked: Filter,
  stamp: Stamp,
  disclosure: Disclosure,
): AsyncGenerator<string> {
  const sql = admin.database.admin;
  const { now, handler } = await watched(admin, async () => ({
    now: await readClock(admin),
    handler: asked.handler && (await findHandler(sql, asked.handler)).storedName,
  }));
  // With a time in the future, each repeat would give out newer events under the first record.
  const seenAt = stamp.seenAt && stamp.seenAt < now ? stamp.seenAt : now;
  const filter = asOf(asked, seenAt);
  // A repeat must get the file too, because a browser drops the first request of a double click. So only a repeat of the
  // very same export may share its record. Otherwise a used action id would give out other events off the record.
  const identity = JSON.stringify([stamp.actionId ?? randomUUID(), stamp.actor, seenAt, filter]);
  const actionId = hash('sha256', identity).slice(0, 32);
  let step = 0;
  const record = (count: number, finished: boolean) =>
    inChange(admin, (sql) => {
      const action = { action: 'export', handler, filter: recordedFilter(filter), step: String(step++) };
      const change = { answer: {}, count, subjectIds: [], finished };
      return onRecord(sql, { ...stamp, actionId }, action, async () => change);
    });

  for await (const { ids: page } of selectIds(admin, filter, seenAt)) {
    for (let next = 0; next < page.length; ) {
      const ids = page.slice(next, next + EVENTS_PER_READ);
      const events = await watched(admin, () => readForExport(sql, ids, BYTES_PER_READ));
      const last = events.at(-1);
      next += last ? ids.indexOf(last.id) + 1 : ids.length;
      if (!last) continue;
      await record(events.length, false);
      await disclosure.recordBodies(events.map(({ id }) => id));
      yield events.map(toLine).join('');
    }
  }
  await record(0, true);
  // A search that matched nothing is not on record yet.
  await disclosure.record();
}
