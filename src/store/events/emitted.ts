import { fn } from '../../generated/sql.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { activeTraceparent } from '../../telemetry/tracing.js';
import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import { type Completion, completionArguments } from '../jobs/finish.js';
import { callFromApp } from './app-call.js';
import {
  acceptArguments,
  type Claims,
  type Commit,
  type Delivery,
  describeDeliveries,
  type Receipt,
  runAccept,
  toCommit,
} from './deliveries.js';
import { isJoinMismatch, MAX_DELAY_MS, toJoinPart } from './joins.js';
import { storedNames, toNames, toRefRows } from './refs.js';

/** As a user gave it, so nothing is checked yet. */
export interface Emission {
  type?: unknown;
  payload?: unknown;
  key?: unknown;
  delayMs?: unknown;
  at?: unknown;
  group?: unknown;
  refs?: unknown;
}

const SOURCE = 'app';
export const APP_TYPE = /^app:([\w.-]{1,200})$/;
const MAX_KEY_LENGTH = 800;
export const MAX_REFS = 100;
// An event's weight is its bytes, plus this much for its row.
const ROW_WEIGHT = 2 ** 10;
export const STATEMENT_WEIGHT = 2 ** 20;
const DEFAULT_MAX_BYTES = 32 * 2 ** 20;

/** A replacer that refuses what `JSON.stringify` would turn into null or {} in silence. */
function refuseLosses(this: Record<string, unknown>, name: string, value: unknown): unknown {
  if (typeof value === 'string' || typeof value === 'boolean' || Number.isFinite(value)) return value;
  const given = this[name];
  // JSON leaves out a field that is undefined, and the handler then reads it as undefined too.
  if (given === null || (given === undefined && name !== '' && !Array.isArray(this))) return value;
  const tag = Object.prototype.toString.call(value).slice(8, -1);
  if (tag === 'Object' || tag === 'Array') return value;
  const what = value === null ? 'not valid' : tag === 'Number' || tag === 'Undefined' ? String(value) : `a ${tag}`;
  throw new Error(`${name ? `"${name}"` : 'it'} is ${what}`);
}

/** Fixes the bytes of a payload, so that later changes to the payload do not reach the event. */
export function toBody(type: string, payload: unknown, maxBytes = DEFAULT_MAX_BYTES): Buffer {
  let body: Buffer;
  try {
    body = Buffer.from(JSON.stringify(payload, refuseLosses));
  } catch (error) {
    throw new UserError(
      `JSON cannot hold the payload of ${type}: ${messageOf(error).split('\n')[0]}. ` +
        'Use plain objects, arrays, strings, finite numbers, booleans and null.',
    );
  }
  if (body.length <= maxBytes) return body;
  throw new UserError(
    `The payload of ${type} is over the limit of ${maxBytes} bytes. Emit less, or raise MAX_BODY_BYTES.`,
  );
}

/** Checks the type and the key. `name` is the type without "app:". */
export function checkIdentity(
  { type, key }: Emission,
  verb: 'emit' | 'schedule' | 'unschedule',
): { type: string; name: string; key: string } {
  const name = typeof type === 'string' && APP_TYPE.exec(type)?.[1];
  if (!name) {
    const given = typeof type === 'string' ? `"${type.slice(0, 80)}"` : `a type that is ${typeof type}`;
    throw new UserError(
      `Cannot ${verb} ${given}. A type is "app:" and then letters, digits, ".", "-" or "_", as in "app:invoice.saved".`,
    );
  }
  const text = typeof key === 'string' || Number.isSafeInteger(key) ? String(key) : '';
  if (text.length === 0 || text.length > MAX_KEY_LENGTH) {
    throw new UserError(
      `${verb === 'emit' ? 'Emitting' : 'The timer'} ${type} needs a key: a whole number, or a string of 1 to ${MAX_KEY_LENGTH} characters, that tells it from others of its type.`,
    );
  }
  return { type, name, key: text };
}

export function checkDelay(type: string, delayMs: unknown): number {
  if (typeof delayMs === 'number' && Number.isFinite(delayMs) && delayMs <= MAX_DELAY_MS) return delayMs;
  throw new UserError(`The delayMs of ${type} must be a number of milliseconds, of at most ten years.`);
}

/** All refs of an emitted event name one document. A ref that is empty is left out, since a payload may lack a field. */
export function checkRefs(type: string, refs: unknown = [], ...more: string[]): ReturnType<typeof toRefRows> {
  const isRef = (ref: unknown) =>
    ref == null || Number.isFinite(ref) || (typeof ref === 'string' && ref.length <= MAX_KEY_LENGTH);
  if (!Array.isArray(refs) || refs.length > MAX_REFS || !refs.every(isRef)) {
    throw new UserError(
      `The refs of ${type} must be a list of up to ${MAX_REFS} ids or file names, each of up to ${MAX_KEY_LENGTH} characters.`,
    );
  }
  return toRefRows({ refs: [[...new Set([...refs, ...more].map((ref) => String(ref ?? '')))].filter(Boolean)] });
}

/** Checks an emission, and makes the delivery that `accept` stores. */
export function toDelivery(emission: Emission, maxBytes?: number): Delivery {
  const { type, name, key } = checkIdentity(emission, 'emit');
  const { payload, delayMs: given = 0, at, group, refs } = emission;
  const delayMs = checkDelay(type, given);
  if (at !== undefined) throw new UserError(`The emit of ${type} cannot have "at". Use schedule(), or give delayMs.`);
  if (group !== undefined && delayMs > 0)
    throw new UserError(`${type} cannot have both group and delayMs. Set a timer, and emit the part from its handler.`);
  return {
    source: SOURCE,
    body: toBody(type, payload, maxBytes),
    parsed: { type, dedupeKey: `${name}:${key}`, payload: undefined },
    emitted: {
      // A deadline that has passed gives a negative delay, and is due now.
      delayMs: delayMs > 0 ? delayMs : undefined,
      refs: refs === undefined ? undefined : checkRefs(type, refs),
      join: group === undefined ? undefined : toJoinPart(type, group),
      parentId: undefined,
      depth: undefined,
    },
  };
}

/** Stores an event from the user's app. A mistake in it throws a `UserError`. */
export async function emitEvent(sql: Sql, emission: Emission, maxBytes?: number): Promise<Receipt> {
  const delivery = { ...toDelivery(emission, maxBytes), trace: activeTraceparent() };
  try {
    return toCommit(await callFromApp(sql, 'accept', delivery)).receipts[0] as Receipt;
  } catch (error) {
    throw isJoinMismatch(error) ? new UserError(messageOf(error)) : error;
  }
}

export const weightOf = (deliveries: Delivery[]): number =>
  deliveries.reduce((sum, { body }) => sum + body.length + ROW_WEIGHT, 0);

/** Cuts a job's events, in order, into what one statement should carry. */
export function inStatements(deliveries: Delivery[]): Delivery[][] {
  const statements: Delivery[][] = [];
  let weight = Infinity;
  for (const delivery of deliveries) {
    if (weight >= STATEMENT_WEIGHT) {
      statements.push([]);
      weight = 0;
    }
    statements.at(-1)?.push(delivery);
    weight += weightOf([delivery]);
  }
  return statements;
}

/** Throws, and stores nothing, if any of the jobs is no longer ours, or if a lock is not free within `lockWait`. */
export function completeWithEmitted(
  sql: Sql,
  jobs: Completion[],
  emitted: Delivery[],
  timerCalls: Delivery[],
  claims: Claims,
  lockWait: string,
): Promise<Commit> {
  return runAccept(sql, `${fn.complete_with_emitted}($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`, [
    ...acceptArguments(sql, emitted, claims),
    ...describeDeliveries(sql, timerCalls),
    ...completionArguments(jobs),
    lockWait,
  ]);
}

/**
 * Rebuilds an emitted event that was held as a conflict. It gets the type, dedupe key, due time and place in a join of
 * the original event.
 */
export async function deliveryOfHeld(sql: Sql, heldId: string, body: Buffer): Promise<Delivery> {
  const { rows } = await sql.query(
    `select e.type, e.dedupe_key, h.parent_id, (extract(epoch from e.not_before - now()) * 1000)::float8 as wait,
       ${storedNames('h.id', '1')} as names,
       (select json_build_object('kind', kind, 'id', group_id, 'index', m.index, 'total', total, 'names', part_names)
        from webhook_inbox.group_members m join webhook_inbox.groups on key = m.group_key
        where m.event_id = e.id order by last_part_at desc limit 1) as join
     from webhook_inbox.held h join webhook_inbox.events e on e.id = h.original_id where h.id = $1`,
    [heldId],
  );
  const { type, dedupe_key, parent_id, wait, names, join } = rows[0];
  return {
    source: SOURCE,
    body,
    parsed: { type, dedupeKey: fromStored(dedupe_key), payload: undefined },
    emitted: {
      parentId: parent_id ?? undefined,
      delayMs: wait > 0 ? wait : undefined,
      refs: toRefRows({ refs: [toNames(sql.keyring, names, heldId)] }),
      join: join ?? undefined,
    },
  };
}
