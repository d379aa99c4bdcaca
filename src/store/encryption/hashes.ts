// A short payload can be guessed from its plain hash. So a row whose `encrypted_with` is set holds keyed hashes. A keyed
// hash is made from the plain hash, so that a row can be converted after its body is gone.
import { hash } from 'node:crypto';
import { hasHeaders } from './columns.js';
import type { Keyring } from './keyring.js';

/** The hashes of a delivery, as hex, in both forms. A stored row can have either form, and is compared in its own. */
export function hashesOf(keyring: Keyring, body: Buffer, headers: string | undefined, contentHash: string | undefined) {
  const keyed = (plain: string | undefined) => plain && keyring.hashingKey && keyring.keyedHash(plain);
  const bodyHash = hash('sha256', body);
  const headersHash = hasHeaders(headers) ? hash('sha256', headers) : undefined;
  return {
    bodyHash,
    headersHash,
    keyedBodyHash: keyed(bodyHash),
    keyedHeadersHash: keyed(headersHash),
    keyedContentHash: keyed(contentHash),
  };
}

/** In place of a longer keyed hash, where 128 bits are enough. Postgres reads it as a `uuid` too. */
export const shortKeyedHash = (keyring: Keyring, value: string): string => keyring.keyedHash(value).slice(0, 32);

/** The keyed form of the column `erased_for_text`. */
export const keyedMark = (keyring: Keyring, mark: number): number =>
  Buffer.from(keyring.keyedHash(`mark ${mark}`), 'hex').readInt16BE();
