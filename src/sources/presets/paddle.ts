import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { PADDLE_EVENTS } from './event-names.js';
import { definePreset, named, textKey } from './preset.js';
import { fieldsScheme } from './schemes.js';

const envelope = z.looseObject({ event_id: z.string().min(1), event_type: z.string(), data: z.looseObject({}) });

/**
 * The source for Paddle Billing.
 *
 * - Signing key: the destination's `pdl_ntfset_…` secret key, in `PADDLE_WEBHOOK_SECRET`.
 * - Event name: `event_type`, as in `paddle:transaction.completed`.
 * - Dedupe key: `event_id`.
 *
 * @example
 * // sources/paddle.ts, which receives at /webhooks/paddle
 * export default paddle();
 */
export const paddle = definePreset({
  secretEnv: 'PADDLE_WEBHOOK_SECRET',
  keyHelp: "Copy the destination's secret key from Developer tools, Notifications in Paddle.",
  signature: {
    ...fieldsScheme({ header: 'paddle-signature', time: 'ts=', digest: 'h1=', gap: ';', joint: ':' }),
    key: textKey('a secret key that starts with "pdl_ntfset_", not an API key', /^pdl_ntfset_\S+$/, 'pdl_ntfset_'),
  },
  envelope,
  events: named(PADDLE_EVENTS, envelope),
  typeOf: (payload) => payload.event_type,
  dedupeKey: (payload) => payload.event_id,
  // A replay from Paddle is a new notification of the same event.
  contentOf: (payload) => ({ ...payload, notification_id: undefined }),
  refs: ({ data }) => [[data.id, data.invoice_number]],
  // Paddle retries after anything but a 200, such as the 202 for a held delivery.
  answer: { status: 200 },
  sample: (name) => ({
    synthetic: true,
    event_id: `evt_${randomUUID()}`,
    event_type: name,
    occurred_at: new Date().toISOString(),
    notification_id: `ntf_${randomUUID()}`,
    data: { id: `txn_${randomUUID()}` },
  }),
});
