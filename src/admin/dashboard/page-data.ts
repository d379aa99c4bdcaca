// The schemas of what pages show beside the API's own answers.
import * as z from 'zod';
import { quoting } from '../marks.js';
import { count, flag, id, pageOf, text, time } from '../wire/fields.js';
import * as wire from '../wire/index.js';
import type { Difference } from './difference.js';

const mistake = z.object({ message: text, field: text.optional() }).optional();

export const listing = <Shape extends z.ZodRawShape>(page: z.ZodObject<Shape>) => page.extend({ mistake });

// A field that can quote a payload goes on record as read. So these rows leave out the ones that their tables do not show.
const jobs = z.array(wire.Job.omit({ message: true }));
export const eventRow = wire.Event.extend({ jobs });
export const heldRow = wire.Held.omit({ headers: true, query: true });
export const group = wire.GroupDetail.extend({
  parts: pageOf(wire.GroupDetail.shape.parts.shape.items.element.extend({ jobs })),
  announcements: z.array(eventRow),
});

export const choices = z.record(text, z.array(text));

export const period = z.object({ name: text, bars: count, stepMinutes: count, stepMs: count, since: time });

export const deliveryCounts = z.array(z.object({ start: time, outcome: text, count }));

/** Why a body cannot be decrypted. It names the row, and holds nothing of a payload. */
const fault = text.optional();

/** `body` has at least the first `PREVIEW_BYTES`. */
export const payload = z.object({ id, isStored: flag, body: quoting(z.custom<Buffer>()), fault });

export const comparison = z.object({ eventId: id, difference: quoting(z.custom<Difference>()), fault }).optional();

/** The answers that are on record have no `errors`, which can quote a payload. */
export const recordedOutcome = wire.Step.omit({ errors: true, nextCursor: true });

export const foreseenRelease = wire.Step.pick({ left: true, duplicates: true }).optional();
