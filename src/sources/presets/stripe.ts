import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { STRIPE_EVENTS } from './event-names.js';
import { definePreset, named, textKey } from './preset.js';
import { fieldsScheme } from './schemes.js';

const envelope = z.looseObject({ id: z.string().min(1), type: z.string() });

// Thin events, whose names start with `v1.` or `v2.`, have no `data.object`.
const snapshot = envelope.extend({ data: z.looseObject({ object: z.looseObject({}) }) });

/**
 * The source for Stripe. It cannot approve an `issuing_authorization.request`, because it answers before any handler
 * runs.
 *
 * - Signing key: the endpoint's `whsec_…` secret, in `STRIPE_WEBHOOK_SECRET`.
 * - Event name: `type`, as in `stripe:invoice.paid`.
 * - Dedupe key: `id`.
 *
 * @example
 * // sources/stripe.ts, which receives at /webhooks/stripe
 * export default stripe();
 */
export const stripe = definePreset({
  secretEnv: 'STRIPE_WEBHOOK_SECRET',
  keyHelp: "Copy the endpoint's signing secret from Webhooks in the Stripe Dashboard, or from `stripe listen`.",
  signature: {
    ...fieldsScheme({ header: 'stripe-signature', time: 't=', digest: 'v1=', gap: ',', joint: '.' }),
    key: textKey('a signing secret, which starts with "whsec_", and not an API key', /^whsec_\S+$/, 'whsec_'),
  },
  envelope,
  events: named(STRIPE_EVENTS, snapshot),
  typeOf: (payload) => payload.type,
  dedupeKey: (payload) => payload.id,
  // `pending_webhooks` counts the endpoints that have not answered yet, so it changes between retries.
  contentOf: (payload) => ({ ...payload, pending_webhooks: undefined }),
  refs(payload) {
    const { id, filename } = Object(
      (payload as Partial<z.input<typeof snapshot>>).data?.object ?? payload.related_object,
    );
    return [[id, filename]];
  },
  sample: (type) => ({
    synthetic: true,
    id: `evt_${randomUUID()}`,
    object: 'event',
    type,
    created: Math.floor(Date.now() / 1000),
    livemode: false,
    pending_webhooks: 1,
    data: { object: { id: `obj_${randomUUID()}` } },
  }),
});
