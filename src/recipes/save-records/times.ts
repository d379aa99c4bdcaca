import { refuse } from './misfit.js';

// Only ISO forms are accepted. Postgres accepts other forms by guessing: it reads 04.03.2026 by its DateStyle, and "today" by its clock.
const DAY = /(?<day>\d{4}-\d\d-\d\d)/.source;
const TIME = /(?<time>(?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.(?<fraction>\d+))?)?)/.source;
const ZONE = /(?: ?(?<zone>Z|UTC|[+-]\d\d(?::?\d\d)?))?/.source;
const MOMENT = new RegExp(`^${DAY}(?:[T ]${TIME}${ZONE})?$`, 'i');
const TIME_OF_DAY = new RegExp(`^${TIME}${ZONE}$`, 'i');

const textOf = (value: unknown) =>
  value instanceof Date ? value.toISOString() : typeof value === 'string' ? value.trim() : '';

/** `sql` is a type such as `timestamp(3) with time zone`. */
function checkPrecision(fraction: string | undefined, sql: string): void {
  const precision = Number(/\((\d)\)/.exec(sql)?.[1] ?? 6);
  if (/[1-9]/.test(fraction?.slice(precision) ?? '')) {
    refuse(`would be rounded. Cut its seconds to ${precision} decimals`);
  }
}

/** `new Date('2026-03-04')` is a midnight in UTC, and `new Date(2026, 2, 4)` is one here. Both mean that day. */
function withDayInUtc(date: Date): Date {
  const isMidnightHere = new Date(date).setHours(0, 0, 0, 0) === date.getTime();
  if (!isMidnightHere) return date;
  return new Date(new Date(0).setUTCFullYear(date.getFullYear(), date.getMonth(), date.getDate()));
}

export function dateText(value: unknown): string {
  const { day, time = '' } = MOMENT.exec(textOf(value instanceof Date ? withDayInUtc(value) : value))?.groups ?? {};
  if (!day)
    refuse('is not a date in the form "2026-03-04". Convert it, since only you know the order of day and month');
  if (/[1-9]/.test(time))
    refuse('has a time of day. Return only the day, as "2026-03-04", or make the column timestamptz');
  return day;
}

const runsInUtc = () => [0, 6].every((month) => new Date(new Date().getFullYear(), month).getTimezoneOffset() === 0);

export function timestampText(value: unknown, sql: string): string {
  const text = textOf(value);
  const { day, fraction, zone } = MOMENT.exec(text)?.groups ?? {};
  if (!day) refuse('is not a time in the form "2026-03-04T09:30:00Z". Convert it');
  checkPrecision(fraction, sql);
  if (sql.endsWith('with time zone')) {
    return zone ? text : refuse('names no time zone. Add its time and offset, as in "2026-03-04T09:30:00+01:00"');
  }
  // Some libraries read such a column as UTC and others as local time. They agree only where those are the same.
  if (!zone || (!/[1-9]/.test(zone) && runsInUtc())) return text;
  return refuse('has a time zone, which this type drops. Make the column timestamptz, or return "2026-03-04T09:30:00"');
}

export function timeText(value: unknown, sql: string): string {
  const text = textOf(value);
  const { time, fraction, zone } = TIME_OF_DAY.exec(text)?.groups ?? {};
  const needsZone = sql.endsWith('with time zone');
  if (!time || Boolean(zone) !== needsZone) {
    refuse(`is not a time of day in the form "09:30:00${needsZone ? '+01:00' : ''}". Convert it`);
  }
  checkPrecision(fraction, sql);
  return text;
}

const UNITS = ['year', 'month', 'week', 'day', 'hour', 'minute', 'second'];
const DURATIONS = [
  /^P(?=.*\d)(?:(\d+)Y)?(?:(\d+)M)?(?:(\d+)W)?(?:(\d+)D)?(?:T(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?$/,
  new RegExp(`^(?=\\d)${UNITS.map((unit) => `(?:(\\d+) ${unit}s?(?: |$))?`).join('')}$`, 'i'),
  /^()()()()(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)$/,
];

export function intervalText(value: unknown, sql: string): string {
  const text = textOf(value);
  const amounts = DURATIONS.map((form) => form.exec(text)?.slice(1)).find(Boolean);
  if (!amounts) refuse('is not a duration in the form "30 days", "P30D" or "01:30:00". Convert it');
  // A type such as `interval day` drops the smaller units.
  const smallest = UNITS.findLastIndex((unit) => sql.includes(unit));
  if (smallest >= 0 && amounts.slice(smallest + 1).some(Number)) {
    refuse(`would be cut to whole ${UNITS[smallest]}s. Do that yourself, or make the column a plain interval`);
  }
  checkPrecision(amounts.at(-1)?.split('.')[1], sql);
  return text;
}
