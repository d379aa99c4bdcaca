import querystring from 'node:querystring';
import { getHeapStatistics } from 'node:v8';
import { messageOf } from '../runtime/user-error.js';
import { parseJson } from './numbers.js';

const FORM_START = /^[\w%+.*~-][\w%+.*~[\]-]*=/;
const FORM_START_BYTES = 256;
const OPEN_BRACE = 0x7b;

/**
 * Whether the body is a URL-encoded form. No JSON text starts with a bare name and `=`, so the bytes alone tell: the
 * content type is not signed, and a worker need not have the source's module.
 */
export function isForm(body: Buffer): boolean {
  return body[0] !== OPEN_BRACE && FORM_START.test(body.toString('latin1', 0, FORM_START_BYTES));
}

export const contentTypeOf = (body: Buffer): string =>
  isForm(body) ? 'application/x-www-form-urlencoded' : 'application/json';

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function formFields(text: string): Map<string, string[]> {
  const fields = new Map<string, string[]>();
  for (const [name, value] of new URLSearchParams(text)) {
    if (fields.has(name)) fields.get(name)?.push(value);
    else fields.set(name, [value]);
  }
  return fields;
}

function parseForm(text: string): unknown {
  const fields = formFields(text);
  // GitHub and Slack wrap JSON in a form of this one field.
  const [wrapped, another] = (fields.size === 1 && fields.get('payload')) || [];
  if (wrapped?.startsWith('{') && another === undefined) return parseJson(wrapped);
  return Object.fromEntries([...fields].map(([name, values]) => [name, values.length === 1 ? values[0] : values]));
}

/** The payload of a body, in intake and in workers alike. */
export function parseBody(body: Buffer): unknown {
  try {
    const text = utf8.decode(body);
    return isForm(body) ? parseForm(text) : parseJson(text);
  } catch (error) {
    throw new Error(`The body is not UTF-8 JSON: ${messageOf(error)}`);
  }
}

// Parsing takes over 200 bytes of heap for the costliest value, which a body can write in four.
const HEAP_BYTES_PER_VALUE = 320;
const MAX_VALUES = Math.floor(getHeapStatistics().heap_size_limit / HEAP_BYTES_PER_VALUE);

const [QUOTE, BACKSLASH, COMMA, COLON, AMPERSAND] = Buffer.from('"\\,:&');
const [OPEN_BRACKET, CLOSE_BRACKET, CLOSE_BRACE] = Buffer.from('[]}');

const isDigit = (byte = 0) => byte >= 0x30 && byte <= 0x39;

/** A name that may be a number counts too, since V8 makes an array to hold its value. */
function countJsonValues(json: Buffer): number {
  let count = 1;
  let mayBeNumber = false;
  for (let at = 0; at < json.length; at++) {
    const byte = json[at];
    const next = json[at + 1];
    if (byte === COMMA || (byte === COLON && mayBeNumber)) count++;
    else if ((byte === OPEN_BRACKET && next !== CLOSE_BRACKET) || (byte === OPEN_BRACE && next !== CLOSE_BRACE))
      count++;
    else if (byte === QUOTE) {
      mayBeNumber = isDigit(next) || next === BACKSLASH;
      for (at++; at < json.length && json[at] !== QUOTE; at++) if (json[at] === BACKSLASH) at++;
    }
  }
  return count;
}

function countValues(body: Buffer): number {
  if (!isForm(body)) return countJsonValues(body);
  const fields = body.reduce((count, byte) => count + Number(byte === AMPERSAND), 1);
  return fields + countJsonValues(Buffer.from(querystring.unescape(body.toString('latin1'))));
}

/** Why parsing this body could end the process, if it could. */
export function tooManyValues(body: Buffer): string | undefined {
  if (body.length <= MAX_VALUES || countValues(body) <= MAX_VALUES) return undefined;
  return (
    `The body has over ${MAX_VALUES.toLocaleString('en')} values, which is all that this process has the memory to parse. ` +
    'To take it, raise --max-old-space-size in NODE_OPTIONS, for workers too, and release it.'
  );
}
