import * as z from 'zod';
import { messageOf } from '../../runtime/user-error.js';
import { parseBody, tooManyValues } from '../../sources/body.js';
import type { Receipt } from '../../store/events/deliveries.js';
import { emitEvent } from '../../store/events/emitted.js';
import { badRequest, Problem } from '../problem.js';
import type { Admin } from './context.js';
import { watched } from './outage.js';

/** `emitEvent` checks the values, with the same messages as in a handler. The types here only describe them. */
const field = (description: string, type?: string | string[]) =>
  z
    .unknown()
    .optional()
    .meta({ description, ...(type && { type }) });

export const emissionRule = z
  .strictObject({
    type: field('"app:" and a name, as in "app:invoice.due".', 'string'),
    payload: field('Any JSON value.'),
    key: field('If you emit the same type and key again, no second event is created.', ['string', 'integer']),
    delayMs: field("How long the event's jobs wait before they are due.", 'number'),
  })
  .meta({ required: ['type', 'payload', 'key'] });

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
    throw badRequest(`${messageOf(error)} Send { type, payload, key, delayMs }.`);
  }
}

export function emit(admin: Admin, emission: z.output<typeof emissionRule>): Promise<Receipt> {
  return watched(admin, () => emitEvent(admin.database.intake, emission, admin.settings.maxBodyBytes));
}
