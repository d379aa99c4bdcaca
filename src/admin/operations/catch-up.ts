import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { messageOf, suggest, UserError } from '../../runtime/user-error.js';
import type { CatchUp, ListedEvent, Source } from '../../sources/define.js';
import { interpreterFor } from '../../sources/interpret.js';
import type { Sql } from '../../store/db/database.js';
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
  /** How many never came because the sender would not send them to this source. */
  skipped: number;
  /** Send the same request with this as `cursor` for the next step, or after an interruption. */
  nextCursor: string | null;
  /** Why the sender's list could not be read to its end. `waitMs` is how long it asks for. */
  interrupted: { message: string; retryable: boolean; waitMs: number | undefined } | null;
}

type Request = z.output<typeof catchUpRule>;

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

/** `missing` has the events to make, newest first. A page counts only once all of its requests have been answered. */
async function readList(sql: Sql, catchUp: CatchUp, { source, since, until, cursor }: Request) {
  const endsAt = performance.now() + STEP_MS;
  const select = catchUp.selector?.(source);
  const idOf = ({ payload }: ListedEvent) => catchUp.idOf(payload) ?? '';
  const checked = new Set<string>();
  const missing: ListedEvent[] = [];
  let skipped = 0;
  let nextCursor = cursor ?? null;
  let interrupted: CatchUpStep['interrupted'] = null;
  const interrupt = (error: unknown) => {
    interrupted = interruptionBy(error);
  };
  do {
    const page = await catchUp.list(nextCursor ?? undefined).catch(interrupt);
    if (!page) break;
    const inRange = page.items.filter(({ createdAt }) => createdAt >= since && !(until && createdAt >= until));
    const fresh = new Map(inRange.filter((item) => !checked.has(idOf(item))).map((item) => [idOf(item), item]));
    const absentIds = await findMissing(sql, source, [...fresh.keys()]);
    const absent = [...fresh.values()].filter((item) => absentIds.has(idOf(item)));
    const selected = select && absent.length > 0 ? await select(absent).catch(interrupt) : absent;
    if (!selected) break;
    for (const id of fresh.keys()) checked.add(id);
    missing.push(...selected);
    skipped += absent.length - selected.length;
    const [first, last] = [page.items[0]?.createdAt, page.items.at(-1)?.createdAt];
    // A sender that ignored the order is read to its end.
    const isPast = first && last && last < since && first >= last;
    nextCursor = (!isPast && page.nextCursor) || null;
  } while (nextCursor && checked.size < ITEMS_PER_STEP && performance.now() < endsAt);
  return { missing, checked: checked.size, skipped, nextCursor, interrupted };
}

/** Returns how many events it made. Dedupe keys already make a repeat harmless, so each call is a new step of the action. */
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

  const { missing, ...progress } = await readList(pool, source.catchUp, { ...request, since });
  const { nextCursor, interrupted } = progress;
  const oldestFirst = missing.reverse().sort((a, b) => a.createdAt.getTime() - b.createdAt.getTime());
  const interpret = interpreterFor(name, source);
  const deliveries = oldestFirst.map(({ payload }) => {
    const body = Buffer.from(JSON.stringify(payload));
    return { source: name, body, parsed: interpret(body, {}) };
  });

  const held = deliveries.filter(({ parsed }) => 'issues' in parsed).length;
  const step = { since, until, shortened, ...progress, count: 0, held };
  if (dryRun) return { ...step, count: deliveries.length - held };
  const stamp = { actor, reason: request.reason, actionId: request.actionId ?? randomUUID() };
  do {
    const some = deliveries.splice(0, EVENTS_PER_STATEMENT);
    const finished = deliveries.length === 0 && !nextCursor && !interrupted;
    step.count += (await commit(admin, stamp, request, some, finished)).count;
  } while (deliveries.length > 0);
  return step;
}
