import { randomBytes } from 'node:crypto';
import querystring from 'node:querystring';
import * as z from 'zod';
import { formFields, isForm } from '../body.js';
import type { EventSchemas } from '../define.js';
import type { NoEvents } from '../own-fields.js';
import { parseQuery } from '../query.js';
import { malformed, missing, type SignatureScheme } from '../signature.js';
import { hashOfValue } from '../value-hash.js';
import { type PresetOptions, sha256, textKey, withOptions } from './preset.js';
import { base64Digests } from './schemes.js';

const SIGNATURE = 'x-twilio-signature';
// A form must be sorted before its signature can be checked, so a stranger could waste our time with a huge one.
// Twilio's own forms are a few kilobytes.
const MAX_FORM_BYTES = 256 * 1024;

function sortedFields(body: Buffer): string {
  const fields = formFields(body.toString());
  const textOf = (name: string) =>
    [...new Set(fields.get(name))]
      .sort()
      .map((value) => name + value)
      .join('');
  return [...fields.keys()].sort().map(textOf).join('');
}

/** Twilio may sign the URL with or without its port, and may escape its query differently. */
function spellingsOf(url: string): string[] {
  const { protocol, hostname, port } = new URL(url);
  const rest = url.replace(/^[^/]*\/\/[^/?]*/, '');
  const escaped = rest.replace(/\?(.+)/, (_, query) => `?${querystring.stringify(parseQuery(query))}`);
  const ports = ['', `:${port || (protocol === 'https:' ? 443 : 80)}`];
  return [
    ...new Set([url, ...[rest, escaped].flatMap((path) => ports.map((at) => `${protocol}//${hostname}${at}${path}`))]),
  ];
}

const BODY_HASH = /(?<=[?&]bodySHA256=)[^&]*/;

function signedTexts(body: Buffer, { url }: { url: string }): string[] {
  // With the received body's hash put into the URL, one comparison checks both the URL and the body.
  if (BODY_HASH.test(url)) return spellingsOf(url.replace(BODY_HASH, sha256(body)));
  if (!isForm(body) || body.length > MAX_FORM_BYTES) return [];
  const fields = sortedFields(body);
  return spellingsOf(url).map((spelling) => spelling + fields);
}

/** Hashes what is signed, and not the bytes. A form can be reordered or escaped differently under the same signature. */
const hashOfSigned = (body: Buffer) => sha256(isForm(body) ? sortedFields(body) : body);

const scheme = (hash: 'sha1' | 'sha256'): SignatureScheme => ({
  key: textKey('the auth token, not a SID that starts with "AC" or "SK"', /^(?!(AC|SK)[0-9a-f]{32}$)/),
  hash,
  signsUrl: true,
  read(headers) {
    if (!headers[SIGNATURE]) return missing(SIGNATURE);
    const digests = base64Digests([headers[SIGNATURE]], hash === 'sha1' ? 20 : 32);
    const form = `an HMAC-${hash.toUpperCase()} in base64. For a shared key's HMAC-SHA256, use twilio({ hash: 'sha256' })`;
    return digests.length > 0 ? { digests } : malformed(SIGNATURE, form);
  },
  signedTexts,
  query: (body): Record<string, string> => (isForm(body) ? {} : { bodySHA256: sha256(body) }),
  write: (sign) => ({ [SIGNATURE]: sign().toString('base64') }),
});

const callback = z.looseObject({});
const batch = z.array(z.looseObject({}));
const envelope = z.union([callback, batch]);

/** The options of {@link twilio}. */
export interface TwilioOptions<Own extends EventSchemas = EventSchemas> extends PresetOptions<typeof envelope, Own> {
  /**
   * The hash function of the signature. Give `sha256` for a shared key that is set to HMAC_SHA256.
   * @default 'sha1'
   */
  hash?: 'sha1' | 'sha256';
}

function sample(name: string): object {
  const sid = `SM${randomBytes(16).toString('hex')}`;
  if (name === 'batch') return [{ synthetic: true, id: sid, type: 'com.twilio.messaging.message.delivered', data: {} }];
  return { synthetic: true, MessageSid: sid, From: '+15005550006', To: '+15005550001', Body: 'A made-up message.' };
}

/**
 * The source for Twilio's messages, status callbacks and Event Streams. Twilio signs the URL, so `PUBLIC_URL` must be
 * set. The answer is empty TwiML, so a handler cannot steer a call.
 *
 * - Signing key: the auth token, in `TWILIO_AUTH_TOKEN`.
 * - Event name: `twilio:batch` for a JSON list, and otherwise `twilio:callback`.
 * - Duplicates: the same fields with the same query. Handlers get the query as `event.query`.
 *
 * @example
 * // sources/twilio.ts, which receives at /webhooks/twilio
 * export default twilio();
 */
export function twilio<Own extends EventSchemas = NoEvents>(options: TwilioOptions<Own> = {}) {
  return withOptions(
    {
      secretEnv: 'TWILIO_AUTH_TOKEN',
      keyHelp: 'Copy the auth token from Account Info in the Twilio Console.',
      signature: scheme(options?.hash ?? 'sha1'),
      forms: true,
      envelope,
      events: { callback, batch },
      typeOf: (payload) => (Array.isArray(payload) ? 'batch' : 'callback'),
      dedupeKey: (_payload, { rawBody }) => hashOfSigned(rawBody),
      // The same fields under another query, such as ?order=1 and ?order=2, are separate events.
      contentOf: (_payload, { rawBody, query: { bodySHA256, ...query } }) => [
        hashOfSigned(rawBody),
        hashOfValue(query),
      ],
      dedupeBy: () => 'key-and-content',
      refs: (payload) => (Array.isArray(payload) ? [] : [[payload.MessageSid, payload.RecordingSid], payload.CallSid]),
      // Twilio reads the answer as TwiML, and an empty response tells it to do nothing.
      answer: { body: '<?xml version="1.0" encoding="UTF-8"?><Response/>', headers: { 'content-type': 'text/xml' } },
      sample,
      sampleBody: (payload) =>
        Array.isArray(payload) ? undefined : querystring.stringify(payload as Record<string, string>),
    },
    options,
    ['hash'],
  );
}
