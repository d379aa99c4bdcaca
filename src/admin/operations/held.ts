import { type Issue, interpreterFor } from '../../sources/interpret.js';
import type { Sql } from '../../store/db/database.js';
import { commitDeliveries } from '../../store/events/deliveries.js';
import { findUnreplayableSubscribers, settleHeld, updateIssues } from '../../store/events/held.js';
import { withAdminLock } from '../../store/jobs/replay.js';
import { findHeld } from '../../store/reports/listings.js';
import { type HeldRecord, readBody, readHeld } from '../../store/reports/records.js';
import { badRequest, notFound, Problem } from '../problem.js';
import type { Admin } from './context.js';
import { type Filter, isAboutJobs } from './filter.js';
import { findPage, type Page } from './search.js';

export type Release =
  { status: 'accepted' | 'duplicate' | 'conflict'; eventId: string } | { status: 'held'; issues: Issue[] };

export const canMatchHeld = (filter: Filter) => !filter.type && !isAboutJobs(filter);

export async function listHeld({ database }: Admin, filter: Filter, limit: number): Promise<Page<HeldRecord>> {
  if (!canMatchHeld(filter))
    throw badRequest('A held delivery has no type and no jobs. Filter by source, time or text.');
  const page = await findPage(database.admin, findHeld, filter, limit);
  return {
    ...page,
    items: await readHeld(
      database.admin,
      page.items.map(({ id }) => id),
    ),
  };
}

export async function showHeld(sql: Sql, id: string): Promise<HeldRecord> {
  const [held] = await readHeld(sql, [id]);
  if (!held) throw notFound(`There is no held delivery ${id}.`);
  return held;
}

/** Puts an invalid delivery through today's schemas, or makes a conflict an event of its own. */
export function releaseHeld({ database, registry }: Admin, id: string, force: boolean): Promise<Release> {
  return withAdminLock(database.admin, async (sql) => {
    const held = await showHeld(sql, id);
    const body = await readBody(sql, id);
    const source = registry.get(held.source);
    if (held.releasedAs) return { status: 'duplicate', eventId: held.releasedAs };
    if (!body) throw new Problem(409, 'erased', `The held delivery ${id} was erased.`);
    if (!source)
      throw new Problem(
        409,
        'unknown_source',
        `This process has no source "${held.source}" to read the delivery with.`,
      );

    const parsed = interpreterFor(held.source, source)(body, held.headers);
    if ('issues' in parsed) {
      await updateIssues(sql, id, parsed.issues);
      return { status: 'held', issues: parsed.issues };
    }
    if (held.reason === 'conflict') {
      // A payment that was sent again under a new delivery id is a conflict, and a new event would pay it again.
      const guarded = force ? [] : await findUnreplayableSubscribers(sql, parsed.type);
      if (guarded.length > 0) {
        const message = `As a new event this would run ${guarded.join(', ')} again, which is not replayable, with a new idempotency key.`;
        throw new Problem(
          409,
          'not_replayable',
          `${message} If it is not a repeat of event ${held.originalId}, force the release.`,
        );
      }
      parsed.dedupeKey += `#conflict-${id}`;
    }
    const [receipt] = (await commitDeliveries(sql, [{ source: held.source, body, parsed }])).receipts;
    const eventId = receipt?.eventId as string;
    if (!(await settleHeld(sql, id, eventId))) return { status: 'conflict', eventId };
    return { status: receipt?.status === 'accepted' ? 'accepted' : 'duplicate', eventId };
  });
}
