import * as z from 'zod';
import { TYPE_PATTERN, toRegExp } from '../../handlers/patterns.js';
import { largest, smallest } from '../../runtime/bigints.js';
import type { Sql } from '../../store/db/database.js';
import { idAt, MAX_ID } from '../../store/db/ids.js';
import { toStored } from '../../store/db/text.js';
import { JOB_STATES } from '../../store/jobs/states.js';
import { type Position, type Scope, storedTypes } from '../../store/reports/listings.js';
import { searching } from '../marks.js';
import { badRequest } from '../problem.js';
import { findHandler } from './handler-names.js';
import { idRange, timeRule } from './times.js';

export { idRange };

export const textRule = z
  .string('must be given once, as text')
  .regex(/\S/, { error: 'must not be blank', abort: true });
const searched = textRule.trim().max(1_000, 'must be at most 1,000 characters');
const oneOf = <const Values extends readonly string[]>(values: Values) =>
  textRule
    .trim()
    .toLowerCase()
    .pipe(z.enum(values, `must be one of ${values.join(', ')}`) as z.ZodType<Values[number], string>)
    .meta({ enum: [...values] });
const isId = (id: string) => /^\d{1,19}$/.test(id) && BigInt(id) < MAX_ID;

export const idRule = textRule.trim().refine(isId, 'must be an id, as a listing shows it');
export const limitRule = z.coerce.number().int().min(1).max(1_000, 'must be at most 1,000').default(50);
export const timeRange = {
  since: timeRule.optional().describe('From this time on: an age such as 2h or 7d, a day, or an ISO time.'),
  until: timeRule.optional().describe('Before this time.'),
};

export const filterRule = z.strictObject({
  id: idRule.optional().describe('Only this event or held delivery.'),
  source: textRule.trim().optional(),
  type: textRule
    .trim()
    .regex(TYPE_PATTERN, 'must be an event type, or a prefix ending in *')
    .optional()
    .describe('An event type, or a prefix ending in *.'),
  handler: textRule.optional(),
  state: oneOf(JOB_STATES).optional(),
  error: textRule.optional().describe("The class, code and place of a job's last error, exactly."),
  message: searching(searched.optional().describe("A part of a job's last error or of its message, in any case.")),
  messageHash: searching(
    z.guid('must come from a group of dead jobs').optional().describe('From a group of dead jobs.'),
  ),
  kind: oneOf(['invalid', 'conflict']).optional().describe('Why a delivery is held.'),
  ...timeRange,
  containing: searching(
    searched
      .optional()
      .describe(
        'Text in the body. Put quotes around a whole value. Listings ignore case and accents. Actions and exports do not.',
      ),
  ),
  cursor: textRule
    .refine(
      (cursor) => isId(cursor.split(':')[0] as string) && !cursor.includes('\0'),
      'must come from an earlier answer',
    )
    .optional()
    .describe('The `nextCursor` of the page before.'),
});

/** What a user asked for, and what a bulk action narrows that to. */
export type Filter = z.output<typeof filterRule> &
  Pick<Scope, 'oldestFirst' | 'states' | 'seenAt' | 'dueLater'> & {
    /** Stored types to leave out. */
    hiddenTypes?: string[];
  };

export const listRule = filterRule.extend({ limit: limitRule });

export const toCursor = ({ id, handler }: Position) => (handler ? `${id}:${handler}` : id);

export const isAboutJobs = ({ handler, state, error, message, messageHash }: Filter) =>
  Boolean(handler || state || error || message || messageHash);

/** A type may be given without its source. */
function typePattern(type: string): string {
  const pattern = toRegExp([type]);
  return type === '*' ? pattern : `${pattern}|^[^:]+:${pattern.slice(1)}`;
}

/** Letter case matters only if it tells stored types apart: a type in the typed case is taken alone. */
async function selectTypes(sql: Sql, source: string | undefined, { type, hiddenTypes }: Filter): Promise<string[]> {
  const types = (await storedTypes(sql, source)).filter((each) => !hiddenTypes?.includes(each));
  if (!type) return types;
  const matching = (flags: string) => {
    const pattern = new RegExp(typePattern(type), flags);
    return types.filter((each) => pattern.test(each));
  };
  const exact = matching('');
  return exact.length > 0 ? exact : matching('i');
}

export async function toScope(sql: Sql, filter: Filter): Promise<Scope> {
  const { id, state, seenAt, oldestFirst, states, dueLater, kind, messageHash } = filter;
  const handler = filter.handler && (await findHandler(sql, filter.handler)).storedName;
  if (state === 'missed' && !handler)
    throw badRequest('The state "missed" needs a handler: say whose missed events are meant.', 'handler');

  const range = idRange(filter);
  const start = largest(range.start, id ? BigInt(id) : 0n);
  const end = smallest(range.end, id ? BigInt(id) + 1n : MAX_ID, seenAt ? idAt(seenAt) : MAX_ID);
  const [cursorId, ...rest] = filter.cursor?.split(':') ?? [];
  const hasBegun = cursorId && (oldestFirst ? BigInt(cursorId) >= start : BigInt(cursorId) < end);
  const source = filter.source && toStored(filter.source);
  return {
    types: await selectTypes(sql, source, filter),
    after: hasBegun
      ? { id: cursorId, handler: rest.join(':') }
      : { id: String(oldestFirst ? start - 1n : end), handler: '' },
    fromId: String(oldestFirst ? end - 1n : start),
    error: filter.error && toStored(filter.error),
    message: filter.message && toStored(filter.message),
    ...{ source, handler, state, states, seenAt, oldestFirst, dueLater, kind, messageHash },
  };
}
