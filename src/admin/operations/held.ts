import { type Issue, interpreterFor } from '../../sources/interpret.js';
import type { Sql } from '../../store/db/database.js';
import { commitDeliveries, type Delivery } from '../../store/events/deliveries.js';
import { deliveryOfHeld } from '../../store/events/emitted.js';
import { findUnreplayableSubscribers, resolveHeld, updateIssues } from '../../store/events/held.js';
import { findHeld } from '../../store/reports/listings.js';
import { type HeldRecord, readBody, readHeld } from '../../store/reports/records.js';
import { badRequest, notFound, Problem } from '../problem.js';
import { onRecord, type Stamp } from './audit.js';
import type { Admin } from './context.js';
import { type Filter, isAboutJobs } from './filter.js';
import { inChange } from './outage.js';
import { findPage, type Page } from './search.js';

export type Release =
  { status: 'accepted' | 'duplicate' | 'conflict'; eventId: string } | { status: 'held'; issues: Issue[] };

export const canMatchHeld = (filter: Filter) => !filter.type && !isAboutJobs(filter);

export function requireHeldFilter(filter: Filter): void {
  if (!canMatchHeld(filter.state === 'dismissed' ? { ...filter, state: undefined } : filter))
    throw badRequest('A held delivery has no type and no jobs. Filter by source, kind, time or text.');
}

export async function listHeld({ database }: Admin, filter: Filter, limit: number): Promise<Page<HeldRecord>> {
  requireHeldFilter(filter);
  const page = await findPage(database.admin, findHeld, filter, limit);
  const ids = page.items.map(({ id }) => id);
  return { ...page, items: await readHeld(database.admin, ids) };
}

export async function showHeld(sql: Sql, id: string): Promise<HeldRecord> {
  const [held] = await readHeld(sql, [id]);
  if (!held) throw notFound(`There is no held delivery ${id}.`);
  return held;
}

/** What a held delivery would be by today's sources. Throws a Problem if it may not be released. */
export async function planRelease(sql: Sql, { registry }: Admin, held: HeldRecord, force: boolean): Promise<Delivery> {
  const body = await readBody(sql, held.id);
  if (!body) throw new Problem(409, 'erased', `The held delivery ${held.id} was erased.`);
  const source = registry.get(held.source);
  if (!source && held.source !== 'app')
    throw new Problem(409, 'unknown_source', `This process has no source "${held.source}" to read the delivery with.`);
  const delivery = source
    ? { source: held.source, body, parsed: interpreterFor(held.source, source)(body, held.headers) }
    : await deliveryOfHeld(sql, held.id, body);
  const { parsed } = delivery;
  if ('issues' in parsed || held.reason !== 'conflict') return delivery;

  // A payment that was sent again under a new delivery id is a conflict, and a new event would pay it again.
  const guarded = force ? [] : await findUnreplayableSubscribers(sql, parsed.type);
  if (guarded.length > 0) {
    const message = `As a new event this would run ${guarded.join(', ')} again, which is not replayable, with a new idempotency key.`;
    const advice = `If it is not a repeat of event ${held.originalId}, force the release.`;
    throw new Problem(409, 'not_replayable', `${message} ${advice}`);
  }
  parsed.dedupeKey += `#conflict-${held.id}`;
  // The operator asks for an event of its own, so known content must not make the delivery a duplicate.
  parsed.dedupeBy = undefined;
  return delivery;
}

export async function applyRelease(sql: Sql, id: string, delivery: Delivery): Promise<Release> {
  if ('issues' in delivery.parsed) {
    await updateIssues(sql, id, delivery.parsed.issues);
    return { status: 'held', issues: delivery.parsed.issues };
  }
  const [receipt] = (await commitDeliveries(sql, [delivery])).receipts;
  const eventId = receipt?.eventId as string;
  if (!(await resolveHeld(sql, id, eventId, delivery.parsed))) return { status: 'conflict', eventId };
  return { status: receipt?.status === 'accepted' ? 'accepted' : 'duplicate', eventId };
}

/** It was held as invalid, so whoever releases it may not know that a release has since found it to be a conflict. */
export function refuseUnseenConflict({ id, state, changedAt, originalId }: HeldRecord): void {
  if (state !== 'held' || !changedAt) return;
  const advice = `To make it an event of its own, run: webhook-inbox release ${id} --kind conflict`;
  throw new Problem(409, 'changed', `It has been found to conflict with event ${originalId}. ${advice}`);
}

export const isReleased = ({ status }: Release) => status === 'accepted' || status === 'duplicate';

/** Puts an invalid delivery through today's schemas, or makes a conflict an event of its own. */
export function releaseHeld(admin: Admin, id: string, force: boolean, stamp: Stamp): Promise<Release> {
  return inChange(admin, async (sql) => {
    const filter = { id, ...(force && { force: 'true' }) };
    const release = await onRecord<Release>(sql, stamp, { action: 'release', filter }, async () => {
      const held = await showHeld(sql, id);
      const unchanged = { count: 0, subjectIds: [], finished: true };
      if (held.releasedAs) return { answer: { status: 'duplicate', eventId: held.releasedAs }, ...unchanged };
      if (!stamp.seenAt) refuseUnseenConflict(held);
      if (stamp.seenAt && held.changedAt && held.changedAt >= stamp.seenAt) {
        const what = held.state === 'dismissed' ? 'dismissed' : `found to conflict with event ${held.originalId}`;
        throw new Problem(409, 'changed', `Since you looked, this delivery was ${what}. Look at it again first.`);
      }
      const answer = await applyRelease(sql, id, await planRelease(sql, admin, held, force));
      // Issues can quote a payload, so they stay off the record.
      if (answer.status === 'held') return { answer: { ...answer, issues: [] }, ...unchanged };
      return { answer, count: Number(isReleased(answer)), subjectIds: [id, answer.eventId], finished: true };
    });
    return release.status === 'held' ? { ...release, issues: (await showHeld(sql, id)).issues } : release;
  });
}
