import { createHmac, type KeyObject, sign, timingSafeEqual, verify } from 'node:crypto';
import type { Signature, SignatureScheme } from './signature.js';

/** A signed text, kept in pieces so that an HMAC need not copy the body. */
type Text = (string | Buffer)[];

// Each check under a public key reads the whole body, and a stranger chooses how many signatures to claim.
const MAX_PUBLIC_KEY_CHECKS = 4;

/** Each text that the sender may have signed. */
export function signedTexts(
  scheme: SignatureScheme,
  { prefix, suffix }: Pick<Signature, 'prefix' | 'suffix'>,
  body: Buffer,
  url: string,
): Text[] {
  if (scheme.signedTexts) return scheme.signedTexts(body, { url, prefix: prefix ?? '' }).map((text) => [text]);
  return [prefix || suffix ? [prefix ?? '', body, suffix ?? ''] : [body]];
}

const joined = (text: Text) => Buffer.concat(text.map((part) => (typeof part === 'string' ? Buffer.from(part) : part)));

const hashFor = (key: KeyObject, hash = 'sha256') => (key.asymmetricKeyType === 'ed25519' ? null : hash);

/** The key's type decides the algorithm. If a request could decide it, a public key could be used as an HMAC secret. */
export function signText(key: KeyObject, hash: SignatureScheme['hash'], text: Text): Buffer {
  if (key.type !== 'secret') return sign(hashFor(key, hash), joined(text), key);
  const hmac = createHmac(hash ?? 'sha256', key);
  for (const part of text) hmac.update(part);
  return hmac.digest();
}

export function isSigned(key: KeyObject, hash: SignatureScheme['hash'], text: Text, digests: Buffer[]): boolean {
  if (key.type !== 'secret') {
    const data = joined(text);
    return digests.slice(0, MAX_PUBLIC_KEY_CHECKS).some((digest) => verify(hashFor(key, hash), data, key, digest));
  }
  const expected = signText(key, hash, text);
  return digests.some((digest) => digest.length === expected.length && timingSafeEqual(digest, expected));
}
