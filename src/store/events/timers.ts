import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { fn } from '../../generated/sql.js';
import { UserError } from '../../runtime/user-error.js';
import { activeTraceparent } from '../../telemetry/tracing.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { callFromApp } from './app-call.js';
import { type Delivery, describeDeliveries } from './deliveries.js';
import { checkDelay, checkIdentity, checkRefs, type Emission, toBody } from './emitted.js';
import { MAX_DELAY_MS } from './joins.js';

/** Who makes a call of `schedule` or `unschedule`. */
export interface Caller {
  /** Keeps this call's event apart from every other timer with the same type and key. */
  id: string;
  /** For a job: its handler's stored name. */
  handler?: string;
  /** With `false`, the new timer stands alone: it replaces no timer, and no later call moves it. */
  replaces?: boolean | undefined;
  /** How far a test has moved the inbox's clock. */
  clockAheadMs?: number;
}

// A time without an offset would mean something else on each machine.
const timeRule = z.union([z.date(), z.iso.datetime({ offset: true })]);

function checkTime(type: string, at: unknown): number {
  const time = timeRule.safeParse(at).success ? new Date(at as Date | string).getTime() : Number.NaN;
  if (time <= Date.now() + MAX_DELAY_MS) return time;
  throw new UserError(
    `The "at" of ${type} must be a Date, or a time with its zone such as "2030-05-01T09:00:00Z". It may be at most ten years away.`,
  );
}

/** Checks a call of `schedule`, and fixes its payload's bytes. */
export function toScheduling(emission: Emission, caller: Caller, maxBytes?: number): Delivery {
  const { type, name, key } = checkIdentity(emission, 'schedule');
  const { payload, delayMs, at, refs, group } = emission;
  if (group !== undefined)
    throw new UserError(`The timer ${type} cannot be a part of a group. Emit the part from the timer's handler.`);
  if ((delayMs === undefined) === (at === undefined))
    throw new UserError(
      `The timer ${type} needs either delayMs or at${at === undefined ? '' : ', but not both'}. Example: { key, delayMs: 600_000 }`,
    );
  const dedupeKey = `${name}@${caller.id}:${key}`;
  const timerKey = caller.replaces === false ? dedupeKey : `${name}:${key}`;
  return {
    source: 'app',
    body: toBody(type, payload, maxBytes),
    parsed: { type, dedupeKey, payload: undefined },
    emitted: {
      refs: checkRefs(type, refs, key),
      delayMs: at === undefined ? Math.max(0, checkDelay(type, delayMs)) : undefined,
      at: at === undefined ? undefined : Math.max(0, checkTime(type, at) - (caller.clockAheadMs ?? 0)),
      timer: { key: toStored(timerKey), handler: caller.handler, removes: false },
    },
  };
}

/** Checks a call of `unschedule`. The result makes no event, and only carries the call to `move_timers`. */
export function toUnscheduling(emission: Emission, { handler }: Pick<Caller, 'handler'>): Delivery {
  const { type, name, key } = checkIdentity(emission, 'unschedule');
  return {
    source: 'app',
    body: Buffer.alloc(0),
    parsed: { type, dedupeKey: '', payload: undefined },
    emitted: { timer: { key: toStored(`${name}:${key}`), handler, removes: true } },
  };
}

export const isTimerCall = ({ emitted }: Delivery): boolean => emitted?.timer !== undefined;

/** Commits a job's calls of `schedule` and `unschedule`, in order. */
export async function moveTimers(sql: Sql, calls: Delivery[]): Promise<void> {
  await sql.query(`select ${fn.move_timers}($1, $2)`, describeDeliveries(sql, calls));
}

async function moveFromApp(sql: Sql, call: Delivery): Promise<{ ids: string[]; withdrawn: number }> {
  return JSON.parse(await callFromApp(sql, 'move_timers', { ...call, trace: activeTraceparent() }));
}

/**
 * Sets a timer for the user's app. If a call with the same caller, type and key was made before, nothing changes, and
 * `eventId` is null.
 */
export async function scheduleOnce(
  sql: Sql,
  emission: Emission,
  caller: Caller,
  maxBytes?: number,
): Promise<{ eventId: string | null; replaced: boolean }> {
  const { ids, withdrawn } = await moveFromApp(sql, toScheduling(emission, caller, maxBytes));
  return { eventId: ids[0] ?? null, replaced: withdrawn > 0 };
}

/** Sets a timer for the user's app. A mistake in it throws a `UserError`. */
export async function scheduleEvent(
  sql: Sql,
  emission: Emission,
  maxBytes?: number,
  clockAheadMs = 0,
): Promise<{ eventId: string; replaced: boolean }> {
  const { eventId, replaced } = await scheduleOnce(sql, emission, { id: randomUUID(), clockAheadMs }, maxBytes);
  return { eventId: eventId as string, replaced };
}

/** Calls off a timer for the user's app. */
export async function unscheduleEvent(sql: Sql, emission: Emission): Promise<{ removed: boolean }> {
  return { removed: (await moveFromApp(sql, toUnscheduling(emission, {}))).withdrawn > 0 };
}
