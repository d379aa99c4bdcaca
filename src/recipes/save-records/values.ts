import { refuse } from './misfit.js';
import { decimalText, floatText, integerText } from './numbers.js';
import type { ColumnType } from './table.js';
import { dateText, intervalText, timestampText, timeText } from './times.js';

// Postgres guesses at, rounds or cuts much of what it is given. So each value is first turned into a text that has only
// one reading in its column's type, or is refused.

const PLAIN_OBJECT = /^\[object (Object|Array)\]$/;
const RANGE = /[[(]([^,]*),([^\])]*)[\])]/g;

/** Refuses the values that JSON would silently turn into null or leave out. */
function refuseLost(value: unknown): void {
  if (typeof value === 'number' && !Number.isFinite(value)) {
    refuse(`is or holds ${value}. Number() gives NaN for text such as "1,280.50": take out the separators first`);
  }
  if (value instanceof Date && Number.isNaN(value.getTime()))
    refuse('is or holds an invalid Date. Convert it yourself');
  if (typeof value === 'function' || typeof value === 'symbol') refuse(`is or holds a ${typeof value}. Return data`);
}

function jsonText(value: unknown): string {
  const json = JSON.stringify(value, function (this: Record<string, unknown>, key, part) {
    refuseLost(this[key]);
    if (typeof part === 'bigint') refuse('holds a bigint, which JSON cannot. Return it as a string');
    if (part && typeof part === 'object' && !PLAIN_OBJECT.test(Object.prototype.toString.call(part))) {
      refuse(`is or holds a ${part.constructor.name}. Return plain objects and arrays`);
    }
    return part;
  });
  // jsonb holds neither NUL nor half a surrogate pair, and those are all that `stringify` writes as such escapes.
  return json.replace(/\\\\|\\u(?:0000|d[89a-f]..)/g, (sequence) => (sequence === '\\\\' ? sequence : '\ufffd'));
}

function plainText(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return typeof value === 'object' ? jsonText(value) : String(value).replaceAll('\0', '\ufffd').toWellFormed();
}

function textOfAtMost(value: unknown, limit: number, lengthOf: (text: string) => number): string {
  const text = plainText(value);
  return lengthOf(text) > limit ? refuse('is too long. Shorten it, or make the column text') : text;
}

function booleanText(value: unknown): string {
  const text = plainText(value).trim();
  return /^(true|false|yes|no|1|0)$/i.test(text) ? text : refuse('is not true or false. Convert it');
}

function byteaText(value: unknown): string {
  if (value instanceof Uint8Array) return `\\x${Buffer.from(value).toString('hex')}`;
  if (typeof value === 'string' && /^\\x[\da-f]*$/i.test(value)) return value;
  return refuse('could be text, hex or base64. Return a Buffer');
}

const quoted = (text: string) => `"${text.replace(/["\\]/g, '\\$&')}"`;

function arrayText(value: unknown, element: ColumnType): string {
  if (!Array.isArray(value)) refuse('is not an array. Return one');
  const items = Array.from(value, (item) => {
    if (Array.isArray(item) && !element.element && !/^jsonb?$/.test(element.name)) return arrayText(item, element);
    const text = toText(item, element);
    return text === null ? 'NULL' : quoted(text);
  });
  return `{${items}}`;
}

function compositeText(value: unknown, fields: Map<string, ColumnType>): string {
  if (typeof value !== 'object' || Object.keys(value as object).some((name) => !fields.has(name))) {
    refuse(`is not an object of the fields ${[...fields.keys()].join(', ')}. Return one`);
  }
  const texts = [...fields].map(([name, type]) => toText((value as Record<string, unknown>)[name], type));
  return `(${texts.map((text) => (text === null ? '' : quoted(text)))})`;
}

function rangeText(value: unknown, bound: ColumnType): string {
  if (typeof value !== 'string') refuse('is not a range. Return text such as "[2026-01-01,2026-02-01)"');
  for (const [, ...ends] of value.matchAll(RANGE)) {
    for (const end of ends) if (end) toText(end.replaceAll('"', ''), bound);
  }
  return plainText(value);
}

/** The number in `varchar(20)`, or the second in `numeric(12,2)`. */
const limitIn = (sql: string) => Number(/(-?\d+)\)$/.exec(sql)?.[1] ?? Number.POSITIVE_INFINITY);
const characters = (text: string) => text.length - (text.match(/[\udc00-\udfff]/g)?.length ?? 0);

const CONVERTERS = new Map<string, (value: unknown, sql: string) => string>(
  Object.entries({
    int2: integerText,
    int4: integerText,
    int8: integerText,
    numeric: (value, sql) => decimalText(value, limitIn(sql)),
    float4: (value) => floatText(value, 32),
    float8: (value) => floatText(value, 64),

    bool: booleanText,
    date: dateText,
    timestamp: timestampText,
    timestamptz: timestampText,
    time: timeText,
    timetz: timeText,
    interval: intervalText,
    varchar: (value, sql) => textOfAtMost(value, limitIn(sql), characters),
    bpchar: (value, sql) => textOfAtMost(value, limitIn(sql), characters),
    name: (value) => textOfAtMost(value, 63, Buffer.byteLength),
    char: (value) => textOfAtMost(value, 1, Buffer.byteLength),
    bytea: byteaText,
    json: jsonText,
    jsonb: jsonText,
  } satisfies Record<string, (value: unknown, sql: string) => string>),
);

/** Decimal and date libraries say what their objects stand for with `toJSON`. */
function unwrapped(value: unknown): unknown {
  if (value instanceof Date || value instanceof Uint8Array) return value;
  const { toJSON } = Object(value);
  return typeof toJSON === 'function' ? (toJSON.call(value) ?? refuse('is not valid. Convert it yourself')) : value;
}

/** The text that Postgres reads as exactly this value, or null for SQL's null. Throws a `Misfit`. */
export function toText(given: unknown, type: ColumnType): string | null {
  if (given === null || given === undefined) return null;
  const value = unwrapped(given);
  refuseLost(value);
  if (type.element) return arrayText(value, type.element);
  if (type.fields) return compositeText(value, type.fields);
  if (type.bound) return rangeText(value, type.bound);
  // Other types, such as text, uuid and enums, take a value as it is or raise an error.
  return (CONVERTERS.get(type.name) ?? plainText)(value, type.sql);
}
