import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { messageOf } from '../../runtime/user-error.js';
import { parseBody, tooManyValues } from '../../sources/body.js';
import type { Receipt } from '../../store/events/deliveries.js';
import { emitEvent } from '../../store/events/emitted.js';
import { scheduleOnce, unscheduleEvent } from '../../store/events/timers.js';
import { badRequest, Problem } from '../problem.js';
import type { Admin } from './context.js';
import { watched } from './outage.js';

/** `emitEvent` checks the values, with the same messages as in a handler. The types here only describe them. */
const field = (description: string, type?: string | string[]) =>
  z
    .unknown()
    .optional()
    .meta({ description, ...(type && { type }) });

const type = field('"app:" and a name, as in "app:invoice.due".', 'string');
const payload = field('Any JSON value.');
const refs = field('Up to 100 ids and file names by which `find` knows the event.', 'array');
const timerKey = field('Each type and key has one timer.', ['string', 'integer']);

export const emissionRule = z
  .strictObject({
    type,
    payload,
    key: field('If you emit the same type and key again, no second event is created.', ['string', 'integer']),
    delayMs: field("How long the event's jobs wait before they are due.", 'number'),
    group: field('Makes the event a part of a join: { kind, id, part, of, timeoutMs }.', 'object'),
    refs,
  })
  .meta({ required: ['type', 'payload', 'key'] });

export const schedulingRule = z
  .strictObject({
    type,
    payload,
    key: timerKey,
    delayMs: field('How long until the timer fires. Give this or `at`.', 'number'),
    at: field('When the timer fires, as an ISO 8601 time with its zone. Give this or `delayMs`.', 'string'),
    replaces: z
      .boolean('must be true or false')
      .optional()
      .describe('With false, the current timer stays, and no later call moves the new timer.'),
    callId: z
      .uuid('must be a UUID')
      .optional()
      .describe('If you send the same callId, type and key again, nothing changes.'),
    refs,
  })
  .meta({ required: ['type', 'payload', 'key'] });

export const unschedulingRule = z.strictObject({ type, key: timerKey }).meta({ required: ['type', 'key'] });

/** Reads the body as intake does, so that no number loses its digits and no body can use up the heap. */
export function readEmission(body: Buffer = Buffer.alloc(0)): unknown {
  if (tooManyValues(body)) {
    const advice = 'Emit a smaller payload, or raise --max-old-space-size in NODE_OPTIONS, for workers too.';
    throw new Problem(
      413,
      'bad_request',
      `The body has more values than this process has the memory to parse. ${advice}`,
    );
  }
  try {
    return parseBody(body);
  } catch (error) {
    throw badRequest(`${messageOf(error)} Send a JSON object, such as { type, payload, key, delayMs }.`);
  }
}

export function emit(admin: Admin, emission: z.output<typeof emissionRule>): Promise<Receipt> {
  return watched(admin, () => emitEvent(admin.database.intake, emission, admin.settings.maxBodyBytes));
}

export function schedule(admin: Admin, call: z.output<typeof schedulingRule>): ReturnType<typeof scheduleOnce> {
  const caller = { id: call.callId ?? randomUUID(), replaces: call.replaces };
  return watched(admin, () => scheduleOnce(admin.database.intake, call, caller, admin.settings.maxBodyBytes));
}

export function unschedule(admin: Admin, call: z.output<typeof unschedulingRule>): ReturnType<typeof unscheduleEvent> {
  return watched(admin, () => unscheduleEvent(admin.database.intake, call));
}
