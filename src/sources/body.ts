import { messageOf } from '../runtime/user-error.js';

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

function parseForm(text: string): unknown {
  const fields = new Map<string, string[]>();
  for (const [name, value] of new URLSearchParams(text)) {
    if (fields.has(name)) fields.get(name)?.push(value);
    else fields.set(name, [value]);
  }
  // GitHub and Slack wrap JSON in a form of this one field.
  const [wrapped, another] = (fields.size === 1 && fields.get('payload')) || [];
  if (wrapped?.startsWith('{') && another === undefined) return JSON.parse(wrapped);
  return Object.fromEntries([...fields].map(([name, values]) => [name, values.length === 1 ? values[0] : values]));
}

/** The payload of a body, in intake and in workers alike. */
export function parseBody(body: Buffer): unknown {
  try {
    const text = utf8.decode(body);
    return isForm(body) ? parseForm(text) : JSON.parse(text);
  } catch (error) {
    throw new Error(`The body is not UTF-8 JSON: ${messageOf(error)}`);
  }
}
