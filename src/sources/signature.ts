import type { KeyFormat, KeyFormatName } from './key-formats.js';

export type Headers = Readonly<Record<string, string | undefined>>;

/** What a request claims. It is plain data, so that it can be kept and tried with a later key. */
export interface Signature {
  /** Digests or signatures, of which one must be right. */
  digests: Buffer[];
  /** Text that the sender signs ahead of the body, such as a timestamp and a dot. */
  prefix?: string | undefined;
  /** Text that the sender signs after the body. */
  suffix?: string | undefined;
  /** The signed time, in milliseconds. It must be within the scheme's `toleranceMs` of the request's arrival. */
  signedAt?: number | undefined;
}

/** Why a request's signature cannot be used. The message is sent back to the sender. */
export interface SignatureProblem {
  problem: 'missing' | 'malformed' | 'scheme' | 'expired' | 'mismatch';
  message: string;
}

/** Says where a sender puts its signature. The inbox computes and compares it, so no scheme can skip that. */
export interface SignatureScheme {
  /** How the key is written. A secret means an HMAC, and a public key ECDSA or Ed25519. The default is `text`. */
  key?: KeyFormatName | KeyFormat | undefined;
  /** The default is `sha256`. Ed25519 has its own. */
  hash?: 'sha1' | 'sha256' | 'sha512' | undefined;
  /** How far `signedAt` may be from the arrival. The default is five minutes. */
  toleranceMs?: number | undefined;
  /** The sender signs the URL that it posts to, so `PUBLIC_URL` must be set. */
  signsUrl?: boolean | undefined;
  /** Header names are in lower case. */
  read(headers: Headers): Signature | SignatureProblem;
  /** For a sender that signs something made from the body: each text that it may have signed. */
  signedTexts?(body: Buffer, request: { url: string; prefix: string }): (string | Buffer)[];
  /** The reverse of `read`, for `send` and for tests. */
  write?(sign: (prefix?: string, suffix?: string) => Buffer, message: Outgoing): Record<string, string>;
  /** The query that the sender adds to its URL for this body, for `send` and for tests. */
  query?(body: Buffer): Record<string, string>;
}

export interface Outgoing {
  /** Those that the message has so far. */
  headers: Headers;
  /** In milliseconds. */
  now: number;
}

export const missing = (header: string): SignatureProblem => ({
  problem: 'missing',
  message: `The ${header} header is missing. Unsigned requests are refused.`,
});

export const malformed = (header: string, form: string): SignatureProblem => ({
  problem: 'malformed',
  message: `The ${header} header is malformed. It must be ${form}.`,
});

const HEX_DIGEST = /^(?:sha256=)?([0-9a-f]{64})$/i;

/** A hex HMAC-SHA256 in one header, in either case, with or without `sha256=`. */
export function hexSignature(header: string) {
  const name = header.toLowerCase();
  return {
    read(headers: Headers): Signature | SignatureProblem {
      const value = headers[name];
      if (!value) return missing(name);
      const hex = HEX_DIGEST.exec(value)?.[1];
      return hex ? { digests: [Buffer.from(hex, 'hex')] } : malformed(name, '64 hex digits, with or without "sha256="');
    },
    write: (sign: () => Buffer): Record<string, string> => ({ [name]: `sha256=${sign().toString('hex')}` }),
  };
}

// A registered symbol, because a source module may load another copy of this package.
const IN_URL = Symbol.for('webhook-inbox.urlToken');

/** For a sender that cannot sign. The source's key is then a token, which the sender puts at the end of the URL. */
export const urlToken = (): SignatureScheme => ({ read: () => NO_TOKEN, ...{ [IN_URL]: true } });

export const NO_TOKEN: SignatureProblem = {
  problem: 'missing',
  message: 'The URL has no token. Deliveries go to POST /webhooks/<source>/<token>.',
};

export const isUrlToken = (scheme: SignatureScheme): boolean => IN_URL in scheme;
