import querystring from 'node:querystring';
import { getHeapStatistics } from 'node:v8';
import { messageOf } from '../runtime/user-error.js';
import { closes, JsonTokens, opens } from './json-text.js';
import { parseJson } from './numbers.js';

const FORM_START = /^[\w%+.*~-][\w%+.*~[\]-]*=/;
const FORM_START_BYTES = 256;
const OPEN_BRACE = 0x7b;

/**
 * Whether the body is a URL-encoded form. No JSON text starts with a bare name and `=`, so the bytes alone tell. The
 * content type is not used, because it is neither signed nor stored.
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

/** The JSON text that a form wraps, or else its fields as an object. */
function readForm(text: string): string | object {
  const fields = formFields(text);
  // GitHub and Slack wrap JSON in a form of this one field.
  const [wrapped, another] = (fields.size === 1 && fields.get('payload')) || [];
  if (wrapped?.startsWith('{') && another === undefined) return wrapped;
  return Object.fromEntries([...fields].map(([name, values]) => [name, values.length === 1 ? values[0] : values]));
}

/** The payload of a body. Intake and workers both use this, so they see the same values. */
export function parseBody(body: Buffer): unknown {
  try {
    const text = utf8.decode(body);
    const content = isForm(body) ? readForm(text) : text;
    return typeof content === 'string' ? parseJson(content) : content;
  } catch (error) {
    throw new Error(`The body is not UTF-8 JSON: ${messageOf(error)}`);
  }
}

/** A body as text for people to read or compare. A form becomes JSON. The body need not be valid. */
export function readableText(body: Buffer): string {
  const content = isForm(body) ? readForm(body.toString()) : body.toString().trim();
  return typeof content === 'string' ? content : JSON.stringify(content);
}

// The costliest JSON value takes only 4 bytes in a body, but over 200 bytes of heap once it is parsed.
const HEAP_BYTES_PER_VALUE = 320;
const MAX_VALUES = Math.floor(getHeapStatistics().heap_size_limit / HEAP_BYTES_PER_VALUE);

const AMPERSAND = 0x26;

function countJsonValues(json: string): number {
  const tokens = new JsonTokens(json);
  let count = 1;
  let previous: string | undefined;
  let previousStart = 0;
  for (let first = tokens.next(); first; first = tokens.next()) {
    if (first === ',' || (opens(previous) && !closes(first))) count++;
    // A key that may be a number counts too, because V8 makes an array to hold its value.
    else if (first === ':' && '0123456789\\'.includes(json.charAt(previousStart + 1))) count++;
    previous = first;
    previousStart = tokens.start;
  }
  return count;
}

function countValues(body: Buffer): number {
  // JSON's punctuation is ASCII, and Node keeps a large Latin-1 string outside the heap.
  const text = body.toString('latin1');
  if (!isForm(body)) return countJsonValues(text);
  const fields = body.reduce((count, byte) => count + Number(byte === AMPERSAND), 1);
  return fields + countJsonValues(querystring.unescape(text));
}

/** If parsing this body could use up the process's memory, returns the reason to hold it. */
export function tooManyValues(body: Buffer): string | undefined {
  if (body.length <= MAX_VALUES || countValues(body) <= MAX_VALUES) return undefined;
  return (
    `The body has over ${MAX_VALUES.toLocaleString('en')} values, which is all that this process has the memory to parse. ` +
    'To accept the body, raise --max-old-space-size in NODE_OPTIONS, for workers too. Then release the delivery.'
  );
}
