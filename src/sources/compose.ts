import { suggest, UserError } from '../runtime/user-error.js';
import { signedTexts, signText } from './algorithms.js';
import { contentTypeOf } from './body.js';
import type { Source } from './define.js';
import { decodeKey, keyFormatOf } from './key-formats.js';
import { parseQuery, queryTextOf, STORED_QUERY } from './query.js';
import { listedTypes, type SourceRegistry, suggestType } from './registry.js';
import { isUrlToken, tokenRulesOf } from './signature.js';

/** `type` is a source's name, or `source:event`. */
export function sourceOf(registry: SourceRegistry, type: string): { name: string; source: Source } {
  const [name = ''] = type.split(':');
  const source = registry.get(name);
  if (source) return { name, source };
  throw new UserError(`There is no source "${name}".${suggest(type, [...registry.keys(), ...listedTypes(registry)])}`);
}

export function sampleOf(registry: SourceRegistry, type: string): object {
  const { name, source } = sourceOf(registry, type);
  const event = type.slice(name.length + 1);
  const takesAnyName = event !== '' && Object.keys(source.events).length === 0;
  if (!takesAnyName && !Object.hasOwn(source.events, event)) {
    const listed = listedTypes(new Map([[name, source]]));
    throw new UserError(
      `There is no sample of "${type}".${suggestType(type, listed)} The types are: ${listed.join(', ')}.`,
    );
  }
  const sample = source.sample?.(event);
  if (!sample) throw new UserError(`The source "${name}" has no sample of "${event}". Give a body of your own.`);
  return sample;
}

/** A sample's bytes as its sender would write them. */
export function bodyOf(source: Source, payload: unknown): Buffer<ArrayBuffer> {
  return Buffer.from(source.sampleBody?.(payload) ?? JSON.stringify(payload));
}

export interface SignOptions {
  /** Where the sender believes that it posts: `PUBLIC_URL` and the source's path. */
  url: string;
  /** The event's name, for a sender that puts it in a header. */
  event?: string | undefined;
  /** In lower case. They replace the sample's. An export's headers may hold a stored query, which goes into the URL. */
  headers?: Record<string, string> | undefined;
  /** The URL's query, without its `?`. */
  query?: string | undefined;
  /** Whether `headers` come from a real delivery. If so, the sample's headers are not added. */
  isReal?: boolean | undefined;
  /** Whether the key is the URL token in the source's `urlTokenEnv`. */
  asToken?: boolean | undefined;
}

export interface SignedRequest {
  headers: Record<string, string>;
  /** What follows `/webhooks/<source>`: a token, a query or nothing. */
  urlSuffix: string;
  token?: string;
}

/** The request that the sender would make of this body. */
export function signedRequest(source: Source, key: string, body: Buffer, options: SignOptions): SignedRequest {
  const scheme = source.signature;
  const { [STORED_QUERY]: storedQuery, ...given } = options.headers ?? {};
  const headers = {
    'content-type': contentTypeOf(body),
    ...(options.isReal ? {} : source.sampleHeaders?.(options.event ?? '', body)),
    ...given,
  };
  if (options.asToken || isUrlToken(scheme)) return { headers, urlSuffix: `/${key}`, token: key };
  const header = tokenRulesOf(scheme)?.header;
  if (header) return { headers: { ...headers, [header.name]: header.write(key) }, urlSuffix: '' };
  if (!scheme.write) throw new UserError('This source cannot sign: give its signature a write() function.');
  const keyObject = decodeKey(scheme.key, key);
  if (!keyObject) throw new UserError(`${source.secretEnv} must be ${keyFormatOf(scheme.key).form}.`);
  if (keyObject.type === 'public') {
    throw new UserError(
      `Only the sender can sign for ${source.secretEnv}, which is a public key. Send a test from the sender, or use the test inbox.`,
    );
  }
  const ownQuery = options.query ?? storedQuery ?? '';
  const present = parseQuery(`${queryTextOf(options.url)}&${ownQuery}`);
  const added = Object.entries(scheme.query?.(body) ?? {}).filter(([name]) => !Object.hasOwn(present, name));
  const query = [ownQuery, String(new URLSearchParams(added))].filter(Boolean).join('&');
  const urlSuffix = query && `${options.url.includes('?') ? '&' : '?'}${query}`;
  const sign = (prefix?: string, suffix?: string) => {
    const [text = []] = signedTexts(scheme, { prefix, suffix }, body, options.url + urlSuffix);
    return signText(keyObject, scheme.hash, text);
  };
  return { headers: { ...headers, ...scheme.write(sign, { headers, now: Date.now() }) }, urlSuffix };
}
