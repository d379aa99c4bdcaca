import { createHmac, type KeyObject, timingSafeEqual } from 'node:crypto';

export type Headers = Readonly<Record<string, string | undefined>>;

/** What a request claims. */
export interface Signature {
  /** HMAC-SHA256 digests, of which one must be right. */
  digests: Buffer[];
  /** Text that the sender signs ahead of the body, such as a timestamp and a dot. */
  prefix?: string;
}

/** Why a request's signature cannot be used. The message is sent back to the sender. */
export interface SignatureProblem {
  problem: 'missing' | 'malformed' | 'scheme' | 'expired' | 'mismatch';
  message: string;
}

/** Says where a sender puts its signature. The inbox computes and compares the HMAC, so no scheme can skip that. */
export interface SignatureScheme {
  /** Header names are in lower case. */
  read(headers: Headers): Signature | SignatureProblem;
  /** The reverse, for `send` and for tests. */
  write?(hmac: (prefix?: string) => Buffer): Record<string, string>;
}

const DIGEST_BYTES = 32;
const HEX_DIGEST = /^(?:sha256=)?([0-9a-f]{64})$/i;

/** A hex digest in one header, in either case, with or without `sha256=`. */
export function hexSignature(header: string): Required<SignatureScheme> {
  const name = header.toLowerCase();
  return {
    read(headers) {
      const value = headers[name];
      if (!value)
        return { problem: 'missing', message: `The ${name} header is missing. Unsigned requests are refused.` };
      const hex = HEX_DIGEST.exec(value)?.[1];
      if (hex) return { digests: [Buffer.from(hex, 'hex')] };
      return {
        problem: 'malformed',
        message: `The ${name} header is malformed. It must be 64 hex digits, with or without "sha256=".`,
      };
    },
    write: (hmac) => ({ [name]: `sha256=${hmac().toString('hex')}` }),
  };
}

export function hmacOf(key: KeyObject | string, body: Buffer, prefix?: string): Buffer {
  const hmac = createHmac('sha256', key);
  if (prefix) hmac.update(prefix);
  return hmac.update(body).digest();
}

export function isSignedWith(key: KeyObject | string, body: Buffer, { digests, prefix }: Signature): boolean {
  const expected = hmacOf(key, body, prefix);
  return digests.some((digest) => digest.length === DIGEST_BYTES && timingSafeEqual(digest, expected));
}
