import { randomInt } from 'node:crypto';
import * as z from 'zod';
import { type Headers, malformed, missing } from '../signature.js';
import { SHOPIFY_EVENTS } from './event-names.js';
import { defineBodyKeyedPreset, named, sampleId, sha256, textKey } from './preset.js';
import { base64Digests } from './schemes.js';

const SIGNATURE = 'x-shopify-hmac-sha256';
const FIELDS = ['topic', 'shop-domain', 'webhook-id', 'event-id', 'api-version', 'triggered-at'];
const FIELDS_OF_EVENTS = ['action', 'handle', 'resource-id'];

/** Shopify's newer Events drop `x-` from every header. */
const field = (headers: Headers, name: string) => headers[`x-shopify-${name}`] ?? headers[`shopify-${name}`];

// An id past 2^53 comes as a string.
const envelope = z.looseObject({ id: z.union([z.number(), z.string()]).nullish() });

/**
 * The source for Shopify. The shop is in `event.headers['x-shopify-shop-domain']`, which Shopify does not sign.
 *
 * - Signing key: the app's client secret, or the store's webhook key, in `SHOPIFY_WEBHOOK_SECRET`.
 * - Event name: the `x-shopify-topic` header, as in `shopify:orders/create`.
 * - Duplicates: the same body with the same topic, shop and `x-shopify-webhook-id`. See `holdRepeatedBodies`.
 *
 * @example
 * // sources/shopify.ts, which receives at /webhooks/shopify
 * export default shopify();
 */
export const shopify = defineBodyKeyedPreset({
  secretEnv: 'SHOPIFY_WEBHOOK_SECRET',
  keyHelp:
    "Copy the app's client secret or, for a store's own webhooks, the key under Settings, Notifications, Webhooks.",
  signature: {
    key: textKey('a signing secret, not an access token', /^(?!shp(at|ca|pa)_)/),
    read(headers) {
      const value = field(headers, 'hmac-sha256');
      if (!value) return missing(SIGNATURE);
      const digests = base64Digests([value]);
      return digests.length > 0 ? { digests } : malformed(SIGNATURE, 'an HMAC-SHA256 in base64');
    },
    write: (sign) => ({ [SIGNATURE]: sign().toString('base64') }),
  },
  headers: [
    ...FIELDS.map((name) => `x-shopify-${name}`),
    ...[...FIELDS, ...FIELDS_OF_EVENTS].map((name) => `shopify-${name}`),
  ],
  envelope,
  events: named(SHOPIFY_EVENTS, envelope),
  typeOf: (_payload, { headers }) => field(headers, 'topic'),
  // One order comes under several topics with one body, so the topic is in the dedupe key.
  // Stored events keep both hashes. If either changed, a retry would become a second event.
  dedupeKey: (_payload, { headers, rawBody }) => `${field(headers, 'topic')}:${sha256(rawBody)}`,
  contentOf: (_payload, { headers, rawBody }) => [
    sha256(rawBody),
    ...['topic', 'webhook-id', 'shop-domain', 'action'].map((name) => field(headers, name)),
  ],
  refs: ({ id, name }) => [[id, name]],
  sample: () => ({ synthetic: true, id: randomInt(2 ** 47), updated_at: new Date().toISOString() }),
  sampleHeaders: (name, body) => ({
    'x-shopify-topic': name,
    'x-shopify-webhook-id': sampleId(name, body),
    'x-shopify-shop-domain': 'example.myshopify.com',
    'x-shopify-api-version': '2026-01',
  }),
});
