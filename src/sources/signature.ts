import { UserError } from '../runtime/user-error.js';
import type { KeyFormat, KeyFormatName } from './key-formats.js';

/** HTTP headers by lower-case name. */
export type Headers = Readonly<Record<string, string | undefined>>;

/**
 * The signature that a request claims to have. It is plain data, so that the inbox can store it and try it with a later
 * signing key.
 */
export interface Signature {
  /** The claimed digests or signatures. One of them must be right. */
  digests: Buffer[];
  /**
   * Text that the sender signs before the body, such as a timestamp and a dot.
   * @default ''
   */
  prefix?: string | undefined;
  /**
   * Text that the sender signs after the body.
   * @default ''
   */
  suffix?: string | undefined;
  /**
   * The signed time, in milliseconds since 1970. It must be within the scheme's `toleranceMs` of the request's arrival.
   * @default undefined, so no time is checked
   */
  signedAt?: number | undefined;
}

/** Why a request's signature cannot be used. The request is answered with 401. */
export interface SignatureProblem {
  /** The kind of problem. The answer's error code is `signature_<problem>`. */
  problem: 'missing' | 'malformed' | 'scheme' | 'expired' | 'mismatch';
  /** What is wrong. It is sent back to the sender, so it must not hold a secret. */
  message: string;
}

/**
 * Says where a sender puts its signature. The inbox computes and compares the signature itself, so a scheme cannot skip
 * that check.
 *
 * @example
 * const signature: SignatureScheme = {
 *   hash: 'sha512',
 *   read({ 'x-bank-signature': hex, 'x-bank-time': time }) {
 *     if (!hex || !time) return { problem: 'missing', message: 'The signature or its time is missing.' };
 *     return { digests: [Buffer.from(hex, 'hex')], prefix: `${time}.`, signedAt: Number(time) * 1000 };
 *   },
 * };
 */
export interface SignatureScheme {
  /**
   * How the signing key is written. `text`, `base64` and `hex` are secrets for an HMAC. `ecdsa` and `ed25519` are
   * public keys.
   * @default 'text'
   */
  key?: KeyFormatName | KeyFormat | undefined;
  /**
   * The hash function. Ed25519 ignores it.
   * @default 'sha256'
   */
  hash?: 'sha1' | 'sha256' | 'sha512' | undefined;
  /**
   * How many milliseconds `signedAt` may be before or after the request's arrival.
   * @default 300_000, which is five minutes
   */
  toleranceMs?: number | undefined;
  /**
   * Whether the sender signs the URL that it posts to. `PUBLIC_URL` must then be set, and handlers get `event.query`.
   * @default false
   */
  signsUrl?: boolean | undefined;
  /** Returns the signature that these headers claim, or why they have none. Header names are in lower case. */
  read(headers: Headers): Signature | SignatureProblem;
  /**
   * For a sender that signs something made from the body. Returns each text that the sender may have signed. Each text
   * must depend on the whole body. With `signsUrl`, it must depend on the whole `url` too.
   * @default the prefix, the body and the suffix
   */
  signedTexts?(body: Buffer, request: { url: string; prefix: string }): (string | Buffer)[];
  /**
   * Returns the signature's headers, for `send` and the test inbox. `sign(prefix, suffix)` gives the signature's bytes.
   * @default undefined, so neither of them can sign for this source
   */
  write?(sign: (prefix?: string, suffix?: string) => Buffer, message: Outgoing): Record<string, string>;
  /**
   * Returns what the sender adds to the URL's query for this body, for `send` and the test inbox.
   * @default nothing
   */
  query?(body: Buffer): Record<string, string>;
}

/** A request that `send` or the test inbox is about to sign. */
export interface Outgoing {
  /** The headers that the request has so far. */
  headers: Headers;
  /** The time to sign, in milliseconds since 1970. */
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

// A long run of letters and digits is a secret that was given by mistake. A header's name appears in answers to strangers.
const HEADER_NAME = /^(?!.*[a-z\d]{32})[\w.-]+$/i;

/**
 * A ready-made scheme has no options, and must not seem to accept any. It takes a header's name, like `exampleHeader`,
 * or nothing.
 */
export function checkSchemeArguments(scheme: string, given: unknown[], exampleHeader?: string): void {
  const [header] = given;
  const fits = exampleHeader
    ? given.length === 1 && typeof header === 'string' && HEADER_NAME.test(header)
    : given.length === 0;
  if (fits) return;
  const takes = exampleHeader ? `only a header's name, as in ${scheme}('${exampleHeader}')` : 'no options';
  throw new UserError(`${scheme}() takes ${takes}. The secret goes in the variable that secretEnv names.`);
}

const HEX_DIGEST = /^(?:sha256=)?([0-9a-f]{64})$/i;

/**
 * The scheme of a sender that puts a hex HMAC-SHA256 of the body in one header. The digest may be in upper or lower
 * case, and may start with `sha256=`.
 *
 * @param header The header's name, in any case.
 * @example
 * signature: hexSignature('x-scanner-signature')
 */
export function hexSignature(header: string, ...more: never[]) {
  checkSchemeArguments('hexSignature', [header, ...more], 'x-signature');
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

/** How a scheme without a signature carries its token. */
export interface TokenRules {
  /** `rule` completes the sentence "MY_TOKEN …". */
  characters: { pattern: RegExp; rule: string };
  /** The part of a token that must be long, if that is not the whole token. */
  passwordOf?(token: string): string;
  /** Without a header, the token is in the URL. */
  header?: {
    name: string;
    /** The `WWW-Authenticate` header of a refusal. */
    challenge?: string;
    /** Each token that this value of the header may stand for. */
    tokensIn(value: string): string[];
    write(token: string): string;
  };
}

// A registered symbol, because a source module may load another copy of this package.
export const TOKEN_RULES = Symbol.for('webhook-inbox.tokenRules');

export const tokenRulesOf = (scheme: SignatureScheme): TokenRules | undefined =>
  (scheme as { [TOKEN_RULES]?: TokenRules })[TOKEN_RULES];

export const IN_URL: TokenRules = {
  characters: { pattern: /^[\w.~-]+$/, rule: 'goes in a URL, so it can hold only letters, digits and -_.~' },
};

/**
 * The scheme of a sender that cannot sign. The variable in `secretEnv` then holds a token of at least 32 characters,
 * and the sender posts to `/webhooks/<source>/<token>`. Whoever sees that URL can post any body.
 *
 * @example
 * signature: urlToken()
 */
export function urlToken(...more: never[]): SignatureScheme {
  checkSchemeArguments('urlToken', more);
  const message = 'The URL has no token. Deliveries go to POST /webhooks/<source>/<token>.';
  return { read: () => ({ problem: 'missing', message }), ...{ [TOKEN_RULES]: IN_URL } };
}

export function isUrlToken(scheme: SignatureScheme): boolean {
  const rules = tokenRulesOf(scheme);
  return rules !== undefined && !rules.header;
}
