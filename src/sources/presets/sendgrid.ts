import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { fromBase64 } from '../key-formats.js';
import { malformed, missing } from '../signature.js';
import { definePreset, sha256 } from './preset.js';
import { UNIX_TIME, unixTime } from './schemes.js';

const SIGNATURE = 'x-twilio-email-event-webhook-signature';
const TIME = 'x-twilio-email-event-webhook-timestamp';
const MAX_SIGNATURE_BYTES = 72;

const text = z.string().nullish();
const envelope = z.array(z.looseObject({ event: text, email: text, sg_event_id: text, sg_message_id: text }));

/**
 * The source for SendGrid's signed Event Webhook. A payload is a list, and an item can come again in another list. So
 * emit one event for each item, with its `sg_event_id` as the key.
 *
 * - Signing key: the public verification key, in `SENDGRID_WEBHOOK_KEY`.
 * - Event name: always `sendgrid:batch`.
 * - Dedupe key: the body's hash.
 *
 * @example
 * // sources/sendgrid.ts, which receives at /webhooks/sendgrid
 * export default sendgrid();
 */
export const sendgrid = definePreset({
  secretEnv: 'SENDGRID_WEBHOOK_KEY',
  keyHelp: 'Copy the verification key of the signed Event Webhook from Settings, Mail Settings in SendGrid.',
  signature: {
    key: 'ecdsa',
    read({ [SIGNATURE]: value, [TIME]: seconds }) {
      if (!value) return missing(SIGNATURE);
      if (!seconds) return missing(TIME);
      if (!UNIX_TIME.test(seconds)) return malformed(TIME, 'a Unix time in seconds');
      const signature = fromBase64(value);
      if (signature.length === 0 || signature.length > MAX_SIGNATURE_BYTES)
        return malformed(SIGNATURE, 'an ECDSA signature in base64');
      // The signed time is not checked, because a retry may keep its first time for a day. A replayed request has the
      // same bytes, so it is a duplicate.
      return { digests: [signature], prefix: seconds };
    },
    write: (sign, { now }) => ({ [SIGNATURE]: sign(unixTime(now)).toString('base64'), [TIME]: unixTime(now) }),
  },
  envelope,
  events: { batch: envelope },
  typeOf: () => 'batch',
  dedupeKey: (_payload, { rawBody }) => sha256(rawBody),
  sample: () => [
    {
      synthetic: true,
      event: 'delivered',
      email: 'someone@example.com',
      timestamp: Math.floor(Date.now() / 1000),
      sg_event_id: randomUUID(),
      sg_message_id: randomUUID(),
    },
  ],
});
