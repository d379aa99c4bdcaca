import { hash, type KeyObject, timingSafeEqual } from 'node:crypto';
import { isSigned, signedTexts } from './algorithms.js';
import { parseBody } from './body.js';
import type { SenderAnswer, Source } from './define.js';
import { detailsOf, listedHeaders } from './interpret.js';
import { decodeKey } from './key-formats.js';
import { queryTextOf, withStoredQuery } from './query.js';
import { type Headers, isUrlToken, type Signature, type SignatureProblem, tokenRulesOf } from './signature.js';

/** A request, before its body is read. */
export interface Arrival {
  headers: Headers;
  /** In milliseconds since 1970. */
  arrivedAt: number;
  /** The path and query as they came. Only schemes that sign the URL, and URL checks, read it. */
  path?: string | undefined;
  /** What followed the source's name in the path. */
  token?: string | undefined;
}

export interface Credentials {
  /** The signing keys, with the current key first. */
  keys?: readonly string[] | undefined;
  urlTokens?: readonly string[] | undefined;
  publicUrl?: string | undefined;
}

export interface Reply {
  status: number;
  body: string;
  headers: Record<string, string>;
}

/** The request has a token, but not one of the source's. */
export interface WrongToken {
  problem: 'token';
  message: string;
}

/** Everything that intake asks of a source before it interprets a body. It does no I/O. */
export interface Verifier {
  /** Whether the source has a signing key or a URL token. */
  isOn: boolean;
  /** Whether `/webhooks/<source>/<token>` exists. */
  takesToken: boolean;
  /**
   * An id for each signing key. An id also changes with the other settings that decide a match, such as `PUBLIC_URL`.
   */
  keyIds: string[];
  /** The reply to every stored delivery, if the sender needs a special reply. */
  answer: Reply | undefined;
  /** The headers of a 401 answer. */
  challenge: Record<string, string>;
  /** The reply, if the request only tries the URL. */
  urlCheck(method: string, arrival: Arrival): Reply | undefined;
  /** The signature that the headers claim. Its signed time, or its token, has already been checked. */
  read(arrival: Arrival): Signature | SignatureProblem | WrongToken;
  verify(signature: Signature, body: Buffer, path?: string): boolean;
  /** The headers to interpret a verified request with. They include its query, if the signature covers the query. */
  storedHeaders(arrival: Arrival): Headers;
  /** The reply, if a verified request is a handshake and not an event. */
  handshake(body: Buffer, headers: Headers): Reply | undefined;
  /**
   * As JSON, everything but the body that is needed to verify and interpret a request later. It never holds a token.
   */
  describeRequest(signature: Signature, arrival: Arrival): string;
  /**
   * Takes the result of `describeRequest`. If a current key verifies the body, returns the headers to interpret it
   * with.
   */
  verifyStored(request: string, body: Buffer): Headers | undefined;
}

const DEFAULT_TOLERANCE_MS = 300_000;
// A handshake has only a few fields. Without this limit, every large body would be parsed twice.
const MAX_HANDSHAKE_BYTES = 4096;

// This object is private, so a user's scheme cannot return it to skip verification.
const TOKEN_MATCHED: Signature = { digests: [] };

const digestOf = (text: string) => hash('sha256', text, 'buffer');

function matchToken(known: Buffer[], claimed: string[], place: string): Signature | WrongToken {
  const matches = claimed.map(digestOf).some((digest) => known.some((token) => timingSafeEqual(token, digest)));
  return matches ? TOKEN_MATCHED : { problem: 'token', message: `The token in ${place} is wrong.` };
}

function replyOf(answer: SenderAnswer | undefined): Reply | undefined {
  if (!answer) return undefined;
  const { status = 200, body = '' } = answer;
  // The body may repeat a stranger's text, which a browser must not take for a page.
  const headers = new globalThis.Headers({ 'content-type': 'text/plain', 'x-content-type-options': 'nosniff' });
  for (const [name, value] of Object.entries(answer.headers ?? {})) headers.set(name, value);
  return { status, body, headers: Object.fromEntries(headers) };
}

/** The URL that the sender used. A proxy may have removed a leading part of `PUBLIC_URL`'s path, or left it. */
export function publicUrlOf(publicUrl: string, path: string): string {
  const base = publicUrl.replace(/\/+$/, '');
  const basePath = new URL(base).pathname.replace(/\/$/, '');
  return base + (path.startsWith(`${basePath}/`) ? path.slice(basePath.length) : path);
}

export function verifierFor(source: Source, credentials: Credentials): Verifier {
  const scheme = source.signature;
  const { keys: given = [], urlTokens = [], publicUrl } = credentials;
  const tokenRules = tokenRulesOf(scheme);
  const header = tokenRules?.header;
  const texts = tokenRules ? [] : given;
  const keys = texts.flatMap((text) => decodeKey(scheme.key, text) ?? []);
  const tokens = (isUrlToken(scheme) ? given : urlTokens).map(digestOf);
  const headerTokens = header ? given.map(digestOf) : [];
  const toleranceMs = scheme.toleranceMs ?? DEFAULT_TOLERANCE_MS;
  const signedUrl = scheme.signsUrl ? publicUrl : undefined;
  const method = JSON.stringify([scheme.hash, signedUrl]);

  function verify(signature: Signature, body: Buffer, path = ''): boolean {
    if (signature === TOKEN_MATCHED) return true;
    const candidates = signedTexts(scheme, signature, body, signedUrl ? publicUrlOf(signedUrl, path) : '');
    return keys.some((key) => candidates.some((text) => isSigned(key, scheme.hash, text, signature.digests)));
  }

  function read({ headers, arrivedAt, token }: Arrival): Signature | SignatureProblem | WrongToken {
    if (token !== undefined) return matchToken(tokens, [token], 'the URL');
    const value = header && headers[header.name];
    if (value) return matchToken(headerTokens, header.tokensIn(value), `the ${header.name} header`);
    const signature = scheme.read(headers);
    if ('problem' in signature || signature.signedAt === undefined) return signature;
    if (Math.abs(arrivedAt - signature.signedAt) <= toleranceMs) return signature;
    return {
      problem: 'expired',
      message: `The signed time is not within ${toleranceMs / 1000} s of the receiver's clock.`,
    };
  }

  function handshake(rawBody: Buffer, headers: Headers): Reply | undefined {
    if (!source.handshake || rawBody.length > MAX_HANDSHAKE_BYTES) return undefined;
    try {
      return replyOf(source.handshake(parseBody(rawBody), detailsOf(rawBody, listedHeaders(source, headers))));
    } catch {
      // The request may be an event, so it must go on to be stored or held.
      return undefined;
    }
  }

  return {
    isOn: keys.length + tokens.length + headerTokens.length > 0,
    takesToken: tokens.length > 0,
    keyIds: keys.map((key) => idOf(key, method)),
    answer: replyOf(source.answer),
    challenge: header?.challenge ? { 'www-authenticate': header.challenge } : {},
    urlCheck(method, { headers, path }) {
      if (!source.urlCheck) return undefined;
      const query = new URLSearchParams(queryTextOf(path ?? ''));
      return replyOf(source.urlCheck({ method, headers, query, key: keys[0] }));
    },
    read,
    verify,
    storedHeaders: ({ headers, path, token }) =>
      scheme.signsUrl && token === undefined ? withStoredQuery(headers, path) : headers,
    handshake,
    // The parsed signature is stored, and not its headers. A scheme's `read` may look at the clock, and would later refuse
    // the same headers as too old.
    describeRequest: ({ digests, prefix, suffix }, { headers, path }) =>
      JSON.stringify({
        digests: digests.map((digest) => digest.toString('base64')),
        prefix,
        suffix,
        path: scheme.signsUrl ? path : undefined,
        headers: listedHeaders(source, headers),
      }),
    verifyStored(request, body) {
      const { digests, prefix, suffix, path, headers = {} } = JSON.parse(request);
      const signature = { digests: digests.map((digest: string) => Buffer.from(digest, 'base64')), prefix, suffix };
      return verify(signature, body, path) ? withStoredQuery(headers, path) : undefined;
    },
  };
}

/** An id that identifies a signing key without revealing it. */
function idOf(key: KeyObject, method: string): string {
  const bytes = key.type === 'secret' ? key.export() : Buffer.from(JSON.stringify(key.export({ format: 'jwk' })));
  return hash('sha256', Buffer.concat([Buffer.from(`key id ${method}`), bytes])).slice(0, 16);
}
