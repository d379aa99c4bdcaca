import { createHmac, hash, type KeyObject, randomUUID } from 'node:crypto';
import * as z from 'zod';
import { UserError } from '../../runtime/user-error.js';
import type { EventSchemas } from '../define.js';
import { KEY_FORMATS, type KeyFormat } from '../key-formats.js';
import type { NoEvents } from '../own-fields.js';
import { type Headers, malformed, missing, type SignatureScheme } from '../signature.js';
import { type PresetOptions, sampleId, withOptions } from './preset.js';
import { base64Digests, labelled, UNIX_TIME, unixTime } from './schemes.js';

const SIGNATURE = 'webhook-signature';
const ED25519_SIGNATURE_BYTES = 64;

/** Svix and its customers send the same headers under another prefix. */
const field = (headers: Headers, name: string) => headers[`webhook-${name}`] ?? headers[`svix-${name}`];

const { base64, ed25519, text: asText } = KEY_FORMATS;

const secretOrPublicKey: KeyFormat = {
  form: 'a secret of "whsec_" and base64, or a public key of "whpk_" and base64',
  decode(text) {
    if (text.startsWith('whpk_')) return ed25519.decode(text.slice(5));
    // Polar signs with the whole text of such a secret, although it would also pass for base64.
    if (text.startsWith('polar_whs_')) return asText.decode(text);
    return base64.decode(text.replace(/^whsec_/, ''));
  },
  make: () => `whsec_${base64.make()}`,
};

const publicKey: KeyFormat = {
  form: 'a public key of "whpk_" and base64, since endpointId is set',
  decode: (text) => ed25519.decode(text.replace(/^whpk_/, '')),
  make: ed25519.make,
};

/** `v1` is an HMAC of `id.time.body` and `v1a` its Ed25519 signature. `v2a` signs a hash that starts with the endpoint. */
function schemeFor(endpointId: string | undefined): SignatureScheme {
  const label = endpointId ? 'v2a,' : 'v1,';
  return {
    key: endpointId ? publicKey : secretOrPublicKey,
    read(headers) {
      const [value, id, seconds] = ['signature', 'id', 'timestamp'].map((name) => field(headers, name));
      if (!value) return missing(SIGNATURE);
      if (!id) return missing('webhook-id');
      if (!seconds) return missing('webhook-timestamp');
      if (!UNIX_TIME.test(seconds)) return malformed('webhook-timestamp', 'a Unix time in seconds');
      const fields = value.split(' ');
      const digests = [
        ...base64Digests(labelled(fields, endpointId ? label : 'v1a,'), ED25519_SIGNATURE_BYTES),
        ...(endpointId ? [] : base64Digests(labelled(fields, label))),
      ];
      if (digests.length === 0)
        return malformed(SIGNATURE, `"${label}<base64>". A "v2a" signature needs standardWebhooks({ endpointId })`);
      return { digests, prefix: `${id}.${seconds}.`, signedAt: Number(seconds) * 1000 };
    },
    signedTexts: endpointId
      ? (body, { prefix }) => [hash('sha256', Buffer.concat([Buffer.from(`${endpointId}.${prefix}`), body]), 'buffer')]
      : undefined,
    write: (sign, { headers, now }) => ({
      'webhook-timestamp': unixTime(now),
      [SIGNATURE]: label + sign(`${field(headers, 'id')}.${unixTime(now)}.`).toString('base64'),
    }),
  };
}

const hmac = (key: KeyObject | Buffer, text: string) => createHmac('sha256', key).update(text).digest();

/**
 * Answers the specification's endpoint verification. The answer uses a derived key, so nobody can reuse it as a
 * delivery's signature.
 */
function challengeResponse(key: KeyObject, challenge: string, endpointId = ''): string {
  const isSecret = key.type === 'secret';
  const endpointKey = isSecret
    ? key
    : Buffer.concat([Buffer.from(key.export({ format: 'jwk' }).x ?? '', 'base64url'), Buffer.from(`.${endpointId}`)]);
  return `${isSecret ? 'v1' : 'v2a'},${hmac(hmac(endpointKey, 'wev-v1'), challenge).toString('base64')}`;
}

const envelope = z.looseObject({});

/** The options of {@link standardWebhooks}. */
export interface StandardWebhooksOptions<Own extends EventSchemas = EventSchemas>
  extends PresetOptions<typeof envelope, Own> {
  /**
   * The name of the environment variable that holds the signing key. It has no default, because many senders use this
   * scheme.
   */
  secretEnv: string;
  /**
   * For `v2a` signatures: the endpoint's id, which the sender gave you with its public key.
   * @default undefined, for `v1` and `v1a` signatures
   */
  endpointId?: string;
}

/**
 * The source for any sender of Standard Webhooks or Svix, and for another inbox's `forward`. Name the module after the
 * sender.
 *
 * - Signing key: a `whsec_…` secret, a `whpk_…` public key or Polar's `polar_whs_…` secret, in the variable that you
 * name.
 * - Event name: `type`, or `event` for a payload that has no `type`.
 * - Dedupe key: the `webhook-id` header.
 *
 * @example
 * // sources/openai.ts, which receives at /webhooks/openai
 * export default standardWebhooks({ secretEnv: 'OPENAI_WEBHOOK_SECRET' });
 */
export function standardWebhooks<Own extends EventSchemas = NoEvents>(given: StandardWebhooksOptions<Own>) {
  if (!given?.secretEnv) {
    throw new UserError(
      "standardWebhooks needs the name of its key's variable: standardWebhooks({ secretEnv: 'OPENAI_WEBHOOK_SECRET' }).",
    );
  }
  const { endpointId } = given;
  return withOptions(
    {
      secretEnv: given.secretEnv,
      keyHelp: "Copy the signing secret from the endpoint's page at the sender.",
      signature: schemeFor(endpointId),
      headers: ['webhook-id', 'svix-id'],
      envelope,
      events: {},
      // `type` is only a convention.
      typeOf: ({ type }) => (typeof type === 'string' && type ? type : 'event'),
      dedupeKey: (_payload, { headers }) => field(headers, 'id'),
      urlCheck({ headers: { 'webhook-challenge': challenge }, key }) {
        if (!challenge || !key) return undefined;
        return { headers: { 'webhook-challenge-response': challengeResponse(key, challenge, endpointId) } };
      },
      sample: (type) => ({ synthetic: true, type, timestamp: new Date().toISOString(), data: { id: randomUUID() } }),
      sampleHeaders: (name, body) => ({ 'webhook-id': sampleId(name, body) }),
    },
    given,
    ['endpointId'],
  );
}
