// For `send --fresh`. Only a source knows which fields tell its events apart, and it may be the user's own source. So this
// file tries small edits, and asks the source whether the edited body is a new event.
import { randomBytes, randomInt, randomUUID } from 'node:crypto';
import * as z from 'zod';
import { formatIssue } from '../../admin/format.js';
import { UserError } from '../../runtime/user-error.js';
import { isForm } from '../../sources/body.js';
import type { Invalid, Valid } from '../../sources/interpret.js';
import { closes, JsonTokens, meaningOf, opens } from '../../sources/json-text.js';

// Each try parses the whole body.
const MAX_TRIES = 100;
const ID_NAME = /(id|key)$/i;

interface Field {
  name: string;
  value: string;
  depth: number;
  /** The whole body, with another value in this field. */
  withValue(value: string): string;
}

/** Edits the text in place, so that all other bytes stay as they are. */
function* jsonFieldsOf(text: string): Generator<Field> {
  const tokens = new JsonTokens(text);
  let depth = 0;
  let name = '';
  let previous = '';
  for (let first = tokens.next(); first; previous = tokens.token, first = tokens.next()) {
    if (opens(first)) depth++;
    else if (closes(first)) depth--;
    else if (first === ':') name = meaningOf(previous);
    else if (previous === ':') {
      const { start, end } = tokens;
      const spell = first === '"' ? JSON.stringify : String;
      const withValue = (value: string) => text.slice(0, start) + spell(value) + text.slice(end);
      yield { name, value: meaningOf(tokens.token), depth, withValue };
    }
  }
}

function* formFieldsOf(text: string): Generator<Field> {
  for (const [name, value] of new URLSearchParams(text)) {
    const withValue = (other: string) => {
      const form = new URLSearchParams(text);
      form.set(name, other);
      return String(form);
    };
    if (!value.startsWith('{')) yield { name, value, depth: 0, withValue };
    else for (const inner of jsonFieldsOf(value)) yield { ...inner, withValue: (id) => withValue(inner.withValue(id)) };
  }
}

/** An id of the same kind, so that it still fits the source's schema. */
function newIdLike(id: string): string {
  if (z.validate(z.guid(), id)) return randomUUID();
  return /^\d+$/.test(id) ? String(randomInt(10 ** 8, 2 ** 31)) : id + randomBytes(6).toString('hex');
}

/** The ways to edit a body, with the name of the field that each changes. The edit that changes least comes first. */
function* editsOf(body: Buffer, { dedupeKey }: Valid): Generator<{ text: string; field?: string }> {
  const text = body.toString();
  // For a source that dedupes by the body's hash. White space after JSON does not change the payload.
  if (!isForm(body)) yield { text: text + Array.from(randomBytes(48), (byte) => (byte % 2 ? ' ' : '\t')).join('') };
  const ids = [...(isForm(body) ? formFieldsOf(text) : jsonFieldsOf(text))]
    .filter(({ name, value }) => value && (ID_NAME.test(name) || dedupeKey.includes(value)))
    .sort((a, b) => Number(b.value === dedupeKey) - Number(a.value === dedupeKey) || a.depth - b.depth);
  for (const { name, value, withValue } of ids.slice(0, MAX_TRIES))
    yield { text: withValue(newIdLike(value)), field: name };
}

/** Each of these makes a delivery a duplicate, if the inbox has seen it before. */
const IDENTITIES: ((event: Valid) => string | undefined)[] = [
  ({ dedupeKey }) => dedupeKey,
  ({ catchUpId }) => catchUpId,
  ({ dedupeBy, contentHash }) => (dedupeBy === 'key-or-content' ? contentHash : undefined),
];

/** Returns the body as a new event of the same type, and the names of the fields that got a new id. */
export function freshBody(
  original: Buffer<ArrayBuffer>,
  interpret: (body: Buffer) => Valid | Invalid,
): { body: Buffer<ArrayBuffer>; fields: string[] } {
  const event = interpret(original);
  if ('issues' in event)
    throw new UserError(
      `--fresh needs a body that the source accepts. Correct these issues, or leave out --fresh:\n${event.issues.map(formatIssue).join('\n')}`,
    );
  let body = original;
  const fields: string[] = [];
  for (const identityOf of IDENTITIES) {
    const isNew = (edited: Valid | Invalid) =>
      'type' in edited && edited.type === event.type && identityOf(edited) !== identityOf(event);
    if (identityOf(event) === undefined || isNew(interpret(body))) continue;
    const edit = firstOf(editsOf(body, event), ({ text }) => isNew(interpret(Buffer.from(text))));
    if (!edit)
      throw new UserError(
        '--fresh cannot find the id in this body. Change the id yourself, in the file or in --header, and leave out --fresh.',
      );
    body = Buffer.from(edit.text);
    if (edit.field) fields.push(edit.field);
  }
  return { body, fields };
}

function firstOf<Item>(items: Iterable<Item>, fits: (item: Item) => boolean): Item | undefined {
  for (const item of items) if (fits(item)) return item;
  return undefined;
}
