// How encrypted values stand in columns.
//
// A body can be any bytes, so its row names the key, in the column `encrypted_with`. A text names its own key, as
// "<key id>:<base64>" with the quotes. No plain value looks like that: stored text has its quotes escaped, and stored JSON
// is an object or an array.
import { fromStored } from '../db/text.js';
import { type Keyring, type Purpose, UnreadableError } from './keyring.js';

export interface BodyRow {
  id: string;
  body: Buffer;
  encrypted_with: string | null;
}

export function decryptBody(keyring: Keyring, { id, body, encrypted_with }: BodyRow): Buffer {
  return encrypted_with === null ? body : keyring.decrypt(encrypted_with, 'body', body, `The body of ${id}`);
}

/** `text` is stored text or JSON. Without a current key, it is returned as it is. */
export function encryptText({ current }: Keyring, purpose: Purpose, text: string): string {
  return current ? `"${current.id}:${current.encrypt(purpose, Buffer.from(text)).toString('base64')}"` : text;
}

/** Empty headers hold no text from a sender, so they are neither encrypted nor hashed. */
export const hasHeaders = (json: string | null | undefined): json is string => Boolean(json) && json !== '{}';

export const isEncrypted = (text: string): boolean => text.startsWith('"');

/** SQL: the same test. */
export const isEncryptedSql = (column: string) => `starts_with(${column}, '"')`;

/** SQL: the id of the key that a text is encrypted with, or null for a plain text. */
export const keyOfText = (column: string) => `case when ${isEncryptedSql(column)} then substr(${column}, 2, 8) end`;

const ENCRYPTED_TEXT = /^"([\da-f]{8}):/;

/** Undoes `encryptText`. `id` is that of the event or delivery, for an error. */
export function decryptText(keyring: Keyring, purpose: Purpose, text: string, id: string): string {
  if (!isEncrypted(text)) return text;
  const subject = `The column "${purpose}" of ${id}`;
  const [start, keyId] = ENCRYPTED_TEXT.exec(text) ?? [];
  if (!start || !keyId) throw new UnreadableError(subject);
  return keyring.decrypt(keyId, purpose, Buffer.from(text.slice(start.length, -1), 'base64'), subject).toString();
}

/** For a column of the type `json`, whose value pg has already parsed. */
export function decryptJson<Value>(keyring: Keyring, purpose: Purpose, value: Value | string, id: string): Value {
  return typeof value === 'string' ? JSON.parse(decryptText(keyring, purpose, `"${value}"`, id)) : value;
}

/** For work on many rows, which one unreadable row must not stop. */
export function orIfUnreadable<Value, Other>(
  read: () => Value,
  other: (error: UnreadableError) => Other,
): Value | Other {
  try {
    return read();
  } catch (error) {
    if (error instanceof UnreadableError) return other(error);
    throw error;
  }
}

/** An attempt's message or log, as operators see it. If it cannot be decrypted, the reason stands in its place. */
export function showText(keyring: Keyring, purpose: 'message' | 'log', stored: string, eventId: string): string {
  return orIfUnreadable(
    () => fromStored(decryptText(keyring, purpose, stored, eventId)),
    ({ message }) => `(${message})`,
  );
}

/** Nothing if the body is gone, or cannot be decrypted. */
export function readableBody(
  keyring: Keyring,
  row: Omit<BodyRow, 'body'> & { body: Buffer | null },
): Buffer | undefined {
  return orIfUnreadable(
    () => (row.body ? decryptBody(keyring, row as BodyRow) : undefined),
    () => undefined,
  );
}
