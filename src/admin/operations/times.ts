import * as z from 'zod';
import { idAt, MAX_ID } from '../../store/db/ids.js';
import { badRequest } from '../problem.js';

const DAY_MS = 86_400_000;
const UNITS: [RegExp, number][] = [
  [/^s(ec(ond)?s?)?$/i, 1_000],
  // A capital M alone may mean months, and an erasure must not take it for minutes.
  [/^m$/, 60_000],
  [/^min(ute)?s?$/i, 60_000],
  [/^h((ou)?rs?)?$/i, 3_600_000],
  [/^d(ays?)?$/i, DAY_MS],
  [/^w(eeks?)?$/i, 7 * DAY_MS],
];
const DAYS_BACK = ['today', 'yesterday'];

/** A time that was given as an age, or as `today`. `asOf` can count it from another moment than the present. */
class RelativeTime extends Date {
  constructor(readonly from: (now: number) => number) {
    super(from(Date.now()));
  }
}

// Listings show UTC, so a day, or a time copied from one, means UTC, whatever zone the server is in.
function toTime(text: string): Date | undefined {
  if (text.toLowerCase() === 'now') return new RelativeTime((now) => now);
  const daysBack = DAYS_BACK.indexOf(text.toLowerCase());
  if (daysBack >= 0) return new RelativeTime((now) => now - (now % DAY_MS) - daysBack * DAY_MS);
  const [, amount, unit = ''] = /^(\d{1,6}(?:\.\d+)?) ?([a-z]+)(?: ago)?$/i.exec(text) ?? [];
  const unitMs = UNITS.find(([name]) => name.test(unit))?.[1];
  if (unitMs) return new RelativeTime((now) => now - Number(amount) * unitMs);
  const iso = text
    .toUpperCase()
    .replace(/ ?UTC$/, '')
    .replace(' ', 'T')
    .replace(/^[\d-]+$/, '$&T00:00')
    .replace(/T\d\d:\d\d(?![:\d])/, '$&:00')
    .replace(/T[\d:.]+$/, '$&Z');
  return z.iso.datetime({ offset: true }).safeParse(iso).success ? new Date(iso) : undefined;
}

export const timeRule = z
  .string('must be given once, as text')
  .trim()
  .transform(toTime)
  .pipe(
    z.date('must be an age such as 30m, 2h or 7d, today, yesterday, or a time such as 2027-01-31 or 2027-01-31 09:30'),
  );

const clamp = (id: bigint) => (id < 0n ? 0n : id > MAX_ID ? MAX_ID : id);

export interface Times {
  since?: Date | undefined;
  until?: Date | undefined;
}

/** Counts ages from `seenAt`. Otherwise `until: 7d` would take more at the confirmation than its preview counted. */
export function asOf<Request extends Times>(request: Request, seenAt: Date): Request {
  const pin = (time: Date | undefined) => (time instanceof RelativeTime ? new Date(time.from(seenAt.getTime())) : time);
  return { ...request, since: pin(request.since), until: pin(request.until) };
}

/** `until` is exclusive, but one day given as both ends means that day. */
export function untilOf({ since, until }: Times): Date | undefined {
  if (since && until && since > until)
    throw badRequest('since is later than until, so nothing can match. Swap them.', 'since');
  const isOneDay = until && Number(since) === Number(until) && Number(until) % DAY_MS === 0;
  return isOneDay ? new Date(Number(until) + DAY_MS) : until;
}

/** The ids of a stretch of time. `end` is exclusive. */
export function idRange(times: Times): { start: bigint; end: bigint } {
  const until = untilOf(times);
  return { start: times.since ? clamp(idAt(times.since)) : 0n, end: until ? clamp(idAt(until)) : MAX_ID };
}
