import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { messageOf, suggest, UserError } from '../../runtime/user-error.js';
import type { CatchUp, Source } from '../../sources/define.js';
import { interpreterFor } from '../../sources/interpret.js';
import { findMissing, readReach } from '../../store/events/catch-up.js';
import { commitDeliveries, type Delivery } from '../../store/events/deliveries.js';
import { badRequest, Problem } from '../problem.js';
import { onRecord, type Stamp, stampRule } from './audit.js';
import type { Admin } from './context.js';
import { inChange } from './outage.js';
import { timeRule } from './times.js';
import { dryRunRule } from './verbs/verb.js';

// A step's events are made oldest first, though the list runs the other way. So a step is as long as a request can bear.
const ITEMS_PER_STEP = 5_000;
const STEP_MS = 20_000;
const EVENTS_PER_STATEMENT = 500;

export const catchUpRule = z.strictObject({
  source: z.string('must name a source, such as talonic').trim(),
  since: timeRule,
  until: timeRule.optional(),
  cursor: z.string().min(1).optional(),
  dryRun: dryRunRule,
  actionId: stampRule.shape.actionId,
  reason: stampRule.shape.reason,
});

export interface CatchUpStep {
  /** As times, so that later steps cover the same stretch. `since` is later than asked if `shortened`. */
  since: Date;
  until: Date | undefined;
  /** Bodies from before `since` were gone before their ids could be read. */
  shortened: boolean;
  /** How many the sender listed in that stretch. */
  checked: number;
  /** How many events were made, or would be. */
  count: number;
  /** How many failed the source's schema, and are held. */
  held: number;
  /** Send the same request with this as `cursor` for the next step, or after an interruption. */
  nextCursor: string | null;
  /** Why the sender's list could not be read to its end. `waitMs` is how long it asks for. */
  interrupted: { message: string; retryable: boolean; waitMs: number | undefined } | null;
}

type Request = z.output<typeof catchUpRule>;
type Listed = Awaited<ReturnType<CatchUp['list']>>['items'];

function sourceOf({ registry }: Admin, name: string): Source & { catchUp: CatchUp } {
  const source = registry.get(name);
  if (source?.catchUp) return { ...source, catchUp: source.catchUp };
  const able = [...registry].filter(([, { catchUp }]) => catchUp).map(([each]) => each);
  const fault = source ? `The sender of "${name}" has no list of its events.` : `There is no source "${name}".`;
  throw badRequest(`${fault}${source ? '' : suggest(name, able)} These can be caught up: ${able.join(', ')}.`);
}

function interruptionBy(error: unknown): CatchUpStep['interrupted'] {
  if (error instanceof UserError) throw badRequest(error.message);
  const { retryable = true, waitMs, cause } = error as { retryable?: boolean; waitMs?: number; cause?: unknown };
  return { message: messageOf(error) + (cause ? ` (${messageOf(cause)})` : ''), retryable, waitMs };
}

/** Newest first. */
async function readList(catchUp: CatchUp, { since, until, cursor }: Request) {
  const endsAt = performance.now() + STEP_MS;
  const listed: Listed = [];
  let nextCursor = cursor ?? null;
  try {
    do {
      const page = await catchUp.list(nextCursor ?? undefined);
      const [first, last] = [page.items[0]?.createdAt, page.items.at(-1)?.createdAt];
      listed.push(...page.items.filter(({ createdAt }) => createdAt >= since && !(until && createdAt >= until)));
      // A sender that ignored the order is read to its end.
      const isPast = first && last && last < since && first >= last;
      nextCursor = (!isPast && page.nextCursor) || null;
    } while (nextCursor && listed.length < ITEMS_PER_STEP && performance.now() < endsAt);
    return { listed, nextCursor, interrupted: null };
  } catch (error) {
    return { listed, nextCursor, interrupted: interruptionBy(error) };
  }
}

/** Returns how many events it made. Its ids already make a repeat harmless, so each call is a new step of the action. */
function commit(admin: Admin, stamp: Stamp, request: Request, deliveries: Delivery[], finished: boolean) {
  const { source, since, until } = request;
  const filter = { source, since: since.toISOString(), ...(until && { until: until.toISOString() }) };
  return inChange(admin, (sql) =>
    onRecord(sql, stamp, { action: 'catch-up', filter, step: randomUUID() }, async () => {
      const { receipts } = await commitDeliveries(sql, deliveries);
      const subjectIds = receipts.flatMap(({ status, eventId }) => (status === 'accepted' && eventId) || []);
      return { answer: { count: subjectIds.length }, count: subjectIds.length, subjectIds, finished };
    }),
  );
}

/** Reads some of a sender's own list, and makes the events that never came. Any step can be repeated. */
export async function catchUpStep(admin: Admin, request: Request, actor: string): Promise<CatchUpStep> {
  const { source: name, until, dryRun } = request;
  const pool = admin.database.admin;
  const source = sourceOf(admin, name);
  if (until && until <= request.since) throw badRequest('since must be before until.');
  const { ready, after } = await readReach(pool, name, `${name}:${source.catchUp.event}`);
  if (!ready) throw new Problem(409, 'indexing', 'Stored events are still being indexed. Try again in a while.');
  const shortened = after !== null && after >= request.since;
  const since = shortened ? new Date(after.getTime() + 1) : request.since;

  const { listed, nextCursor, interrupted } = await readList(source.catchUp, { ...request, since });
  const oldestFirst = listed.reverse().sort((a, b) => a.createdAt.getTime() - b.createdAt.getTime());
  const payloads = new Map(oldestFirst.map(({ payload }) => [source.catchUp.idOf(payload) ?? '', payload]));
  const interpret = interpreterFor(name, source);
  const missing = await findMissing(pool, name, [...payloads.keys()]);
  const deliveries = [...payloads].flatMap(([id, payload]) => {
    if (!missing.has(id)) return [];
    const body = Buffer.from(JSON.stringify(payload));
    return { source: name, body, parsed: interpret(body, {}) };
  });

  const held = deliveries.filter(({ parsed }) => 'issues' in parsed).length;
  const step = { since, until, shortened, checked: payloads.size, count: 0, held, nextCursor, interrupted };
  if (dryRun) return { ...step, count: deliveries.length - held };
  const stamp = { actor, reason: request.reason, actionId: request.actionId ?? randomUUID() };
  do {
    const some = deliveries.splice(0, EVENTS_PER_STATEMENT);
    const finished = deliveries.length === 0 && !nextCursor && !interrupted;
    step.count += (await commit(admin, stamp, request, some, finished)).count;
  } while (deliveries.length > 0);
  return step;
}
