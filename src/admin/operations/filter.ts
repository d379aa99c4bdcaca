import * as z from 'zod';
import { TYPE_PATTERN, toRegExp } from '../../handlers/patterns.js';
import type { Sql } from '../../store/db/database.js';
import { idAt, MAX_ID } from '../../store/db/ids.js';
import { toStored } from '../../store/db/text.js';
import { JOB_STATES, type Position, type Scope, storedTypes } from '../../store/reports/listings.js';
import { badRequest } from '../problem.js';
import { findHandler } from './handlers.js';

const UNIT_MS = { s: 1_000, m: 60_000, h: 3_600_000, d: 86_400_000, w: 604_800_000 };
const TIME_RULE = 'must be an age such as 30m, 2h or 7d, or a time such as 2027-01-31 or 2027-01-31T09:30:00Z';

function toTime(text: string): Date | undefined {
  const [, amount, unit] = /^(\d{1,6}) ?([smhdw])$/.exec(text) ?? [];
  if (unit) return new Date(Date.now() - Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]);
  // Listings show UTC, so a time copied from one means UTC, whatever zone the server is in.
  const iso = text
    .replace(' ', 'T')
    .replace(/^[\d-]+$/, '$&T00:00')
    .replace(/T\d\d:\d\d(?![:\d])/, '$&:00')
    .replace(/T[\d:.]+$/, '$&Z');
  return z.iso.datetime({ offset: true }).safeParse(iso).success ? new Date(iso) : undefined;
}

const text = z.string('must be given once, as text').regex(/\S/, { error: 'must not be blank', abort: true });
const time = text.trim().transform(toTime).pipe(z.date(TIME_RULE));
const isId = (id: string) => /^\d{1,19}$/.test(id) && BigInt(id) < MAX_ID;

export const idRule = text.trim().refine(isId, 'must be an id, as a listing shows it');

export const filterRule = z.strictObject({
  id: idRule.optional(),
  source: text.trim().optional(),
  type: text.trim().regex(TYPE_PATTERN, 'must be an event type, or a prefix ending in *').optional(),
  handler: text.optional(),
  state: z.enum(JOB_STATES, `must be one of ${JOB_STATES.join(', ')}`).optional(),
  error: text.optional(),
  since: time.optional(),
  until: time.optional(),
  containing: text.trim().max(1_000, 'must be at most 1,000 characters').optional(),
  cursor: text
    .refine(
      (cursor) => isId(cursor.split(':')[0] as string) && !cursor.includes('\0'),
      'must come from an earlier answer',
    )
    .optional(),
});

export type Filter = z.output<typeof filterRule>;

export const listRule = filterRule.extend({
  limit: z.coerce.number().int().min(1).max(1_000, 'must be at most 1,000').default(50),
});

export const toCursor = ({ id, handler }: Position) => (handler ? `${id}:${handler}` : id);

export const isAboutJobs = ({ handler, state, error }: Filter) => Boolean(handler || state || error);

const clamp = (id: bigint) => (id < 0n ? 0n : id > MAX_ID ? MAX_ID : id);

export async function toScope(sql: Sql, filter: Filter): Promise<Scope> {
  const { id, type, handler, state, since, until } = filter;
  if (handler) await findHandler(sql, handler);
  if (state === 'missed' && !handler)
    throw badRequest('The state "missed" needs a handler: say whose missed events are meant.');
  const source = filter.source && toStored(filter.source);
  const from = [since && clamp(idAt(since)), id && BigInt(id)].reduce<bigint>(
    (max, each) => (each && each > max ? each : max),
    0n,
  );
  const ends = [until ? clamp(idAt(until)) : MAX_ID, id ? BigInt(id) + 1n : MAX_ID];
  const end = ends.reduce((min, each) => (each < min ? each : min));
  const [cursorId = '', ...rest] = filter.cursor?.split(':') ?? [];
  return {
    types: await storedTypes(sql, source, type && toRegExp([type])),
    fromId: String(from),
    after:
      cursorId && BigInt(cursorId) < end ? { id: cursorId, handler: rest.join(':') } : { id: String(end), handler: '' },
    source,
    handler,
    state,
    error: filter.error && toStored(filter.error),
  };
}
