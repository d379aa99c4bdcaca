import type { Valid } from '../../../sources/interpret.js';
import type { Sql } from '../../../store/db/database.js';
import { UnreadableError } from '../../../store/encryption/keyring.js';
import { commitDeliveries, type Delivery } from '../../../store/events/deliveries.js';
import { resolveHeld, undoing, updateIssues } from '../../../store/events/held.js';
import { findUnreplayableOutcomes, findUnreplayableSubscribers } from '../../../store/events/unreplayable.js';
import { findHeld } from '../../../store/reports/listings.js';
import type { HeldRecord } from '../../../store/reports/records.js';
import { formatIssue } from '../../format.js';
import { describeRelease } from '../../format-verbs.js';
import { Problem } from '../../problem.js';
import type { Received } from '../../sent.js';
import type * as wire from '../../wire/index.js';
import type { Admin } from '../context.js';
import { requireHeldFilter, showHeld } from '../held.js';
import { readAgain } from '../recheck.js';
import { stepperOf } from '../steps.js';
import type { BulkRequest, Effect, Planner } from './verb.js';

export type Release = Received<typeof wire.Release>;

/** The operator must know what the delivery is now: a release of a conflict runs its handlers a second time. */
function refuseUnseenChange({ id, state, changedAt, originalId }: HeldRecord, { seenAt, kind }: BulkRequest): void {
  if (!changedAt) return;
  if (seenAt && changedAt >= seenAt) {
    const what = state === 'dismissed' ? 'dismissed' : `found to conflict with event ${originalId}`;
    throw new Problem(409, 'changed', `Since you looked, this delivery was ${what}. Look at it again first.`);
  }
  if (state !== 'held' || kind === 'conflict') return;
  const advice = `To make it an event of its own, run: webhook-inbox release ${id} --kind conflict`;
  throw new Problem(409, 'changed', `It has been found to conflict with event ${originalId}. ${advice}`);
}

/** A payment that was sent again under a new delivery id is a conflict, and a new event would pay it again. */
async function refuseRepeat(sql: Sql, { originalId }: HeldRecord, type: string): Promise<void> {
  const [outcomes = []] = (await findUnreplayableOutcomes(sql, [originalId as string])).values();
  const guarded = new Set([...(await findUnreplayableSubscribers(sql, type)), ...outcomes]);
  if (guarded.size === 0) return;
  const message = `As a new event this would run ${[...guarded].join(', ')} again, which is not replayable, with a new idempotency key.`;
  const advice = `If it is not a repeat of event ${originalId}, force the release.`;
  throw new Problem(409, 'not_replayable', `${message} ${advice}`);
}

/** Stores a delivery that is valid now. Says whether it made an event, or which event has its dedupe key. */
async function store(sql: Sql, id: string, delivery: Delivery) {
  const [receipt] = (await commitDeliveries(sql, [delivery])).receipts;
  const eventId = receipt?.eventId as string;
  if (!(await resolveHeld(sql, id, eventId, delivery))) return { id, eventId, status: 'conflict' as const };
  return { id, eventId, status: receipt?.status === 'accepted' ? ('accepted' as const) : ('duplicate' as const) };
}

/** The held deliveries that a step of a dry run would have made events of so far, by source and dedupe key. */
type Foreseen = Map<string, HeldRecord>;

/** Only intake's own statements know every way in which a delivery can repeat another. So this runs them, and undoes them. */
async function foresee(
  sql: Sql,
  admin: Admin,
  held: HeldRecord,
  delivery: Delivery,
  foreseen: Foreseen,
): Promise<Effect> {
  const key = `${held.source}:${(delivery.parsed as Valid).dedupeKey}`;
  const earlier = foreseen.get(key);
  const { id, status, eventId } = await undoing(sql, async () => {
    if (earlier) await store(sql, earlier.id, await readAgain(sql, admin, earlier));
    return store(sql, held.id, delivery);
  });
  if (status === 'accepted' && !earlier) foreseen.set(key, held);
  if (status !== 'conflict') return effectOf(held, status);
  const rival = earlier ? `the held delivery ${earlier.id}` : `event ${eventId}`;
  const why = `It is valid now, but ${rival} has its dedupe key and other bytes. It would stay held, as a conflict.`;
  return { changed: [], left: [{ id, code: 'conflict', why }] };
}

const effectOf = ({ id, reason }: HeldRecord, status: 'accepted' | 'duplicate'): Effect => ({
  changed: [{ id, handler: '' }],
  conflicts: Number(status === 'accepted' && reason === 'conflict'),
  duplicates: Number(status === 'duplicate'),
});

/** Puts an invalid delivery through today's schemas, or makes a conflict an event of its own. May throw a Problem. */
async function releaseOne(
  sql: Sql,
  admin: Admin,
  id: string,
  request: BulkRequest,
  foreseen: Foreseen = new Map(),
): Promise<Effect> {
  const held = await showHeld(sql, id);
  if (held.releasedAs) return { changed: [], releases: [{ id, status: 'duplicate', eventId: held.releasedAs }] };
  refuseUnseenChange(held, request);
  const delivery = await readAgain(sql, admin, held);
  const { parsed } = delivery;
  // A dry run stores the result of its check too. If it finds nothing to release, no real run follows.
  if (held.reason === 'invalid' || 'issues' in parsed)
    await updateIssues(sql, id, 'issues' in parsed ? parsed.issues : []);
  if ('issues' in parsed) {
    // Issues can quote a payload. The answer of a real step goes on record, so only a dry run has them.
    const issues = request.dryRun ? parsed.issues.slice(0, 3).map(formatIssue) : [];
    return {
      changed: [],
      left: [{ id, code: 'invalid', why: [describeRelease({ status: 'held' }), ...issues].join(' ') }],
    };
  }
  if (held.reason === 'conflict') {
    if (!request.force) await refuseRepeat(sql, held, parsed.type);
    // Intake gives a separate event of such a source this key, in separate_repeats. So that event is not made twice.
    const isSeparate = parsed.dedupeBy === 'key-and-content';
    parsed.dedupeKey += isSeparate ? `#${parsed.contentHash?.slice(0, 32)}` : `#conflict-${id}`;
  }
  if (request.dryRun) return foresee(sql, admin, held, delivery, foreseen);

  const stored = await store(sql, id, delivery);
  const releases = [stored];
  if (stored.status !== 'conflict') return { ...effectOf(held, stored.status), releases, alsoAbout: [stored.eventId] };
  const left = [{ id, code: 'conflict', why: describeRelease(stored) }];
  return { changed: [], releases, left, alsoAbout: [id, stored.eventId] };
}

export const release: Planner = (request, sql, admin) => {
  requireHeldFilter(request);
  const foreseen: Foreseen = new Map();
  return {
    find: findHeld,
    narrow: { oldestFirst: true },
    rowsAtOnce: 1,
    async apply([row]) {
      const id = row?.id as string;
      return releaseOne(sql, admin, id, request, foreseen).catch((error) => {
        if (error instanceof UnreadableError)
          return { changed: [], left: [{ id, code: 'unreadable', why: error.message }] };
        if (!(error instanceof Problem)) throw error;
        return { changed: [], left: [{ id, code: error.code, why: error.message }] };
      });
    },
  };
};

/** The same verb for one delivery in any state. A refusal fails the request, where a bulk release would go on. */
export async function releaseById(
  admin: Admin,
  request: BulkRequest & { id: string },
  actor: string,
): Promise<Release> {
  const { id, seenAt } = request;
  // An operator who says when they looked has seen whether the delivery was a conflict by then.
  const informed: BulkRequest = { ...request, kind: seenAt && 'conflict' };
  const planner: Planner = (_, sql) => ({
    find: async () => [{ id, handler: '' }],
    narrow: {},
    apply: () => releaseOne(sql, admin, id, informed),
  });
  const [valid] = (await stepperOf('release', planner)(admin, request, actor)).releases;
  if (valid) return { status: valid.status, eventId: valid.eventId };
  return { status: 'held', issues: (await showHeld(admin.database.admin, id)).issues };
}
