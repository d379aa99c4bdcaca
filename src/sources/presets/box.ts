import { randomInt, randomUUID } from 'node:crypto';
import * as z from 'zod';
import { malformed, missing } from '../signature.js';
import { BOX_EVENTS } from './event-names.js';
import { definePreset, named } from './preset.js';
import { base64Digests } from './schemes.js';

const PRIMARY = 'box-signature-primary';
const TIME = 'box-delivery-timestamp';

const timeRule = z.iso.datetime({ offset: true });
const text = z.string().nullish();
const envelope = z.looseObject({
  id: z.string().min(1),
  trigger: z.string(),
  source: z.looseObject({ type: text, name: text }).nullish(),
});

/**
 * The source for Box's V2 webhooks.
 *
 * - Signing key: the primary or the secondary signature key, in `BOX_WEBHOOK_KEY`.
 * - Event name: `trigger`, as in `box:FILE.UPLOADED`.
 * - Dedupe key: `id`.
 *
 * @example
 * // sources/box.ts, which receives at /webhooks/box
 * export default box();
 */
export const box = definePreset({
  secretEnv: 'BOX_WEBHOOK_KEY',
  keyHelp:
    "Copy the primary or secondary key from the app's Webhooks, Manage signature keys in the Box Developer Console.",
  signature: {
    toleranceMs: 600_000,
    read({ [PRIMARY]: primary, 'box-signature-secondary': secondary, [TIME]: time }) {
      if (!primary && !secondary) return missing(PRIMARY);
      if (!time) return missing(TIME);
      if (!z.validate(timeRule, time)) return malformed(TIME, 'an RFC 3339 time');
      const digests = base64Digests([primary, secondary]);
      if (digests.length === 0) return malformed(PRIMARY, 'an HMAC-SHA256 in base64');
      return { digests, suffix: time, signedAt: Date.parse(time) };
    },
    write(sign, { now }) {
      const time = new Date(now).toISOString().replace(/\.\d+/, '');
      return {
        [PRIMARY]: sign('', time).toString('base64'),
        [TIME]: time,
        'box-signature-version': '1',
        'box-signature-algorithm': 'HmacSHA256',
      };
    },
  },
  envelope,
  events: named(BOX_EVENTS, envelope),
  typeOf: (payload) => payload.trigger,
  // The id in the header changes with each retry.
  dedupeKey: (payload) => payload.id,
  refs({ source }) {
    // A comment, a task or a collaboration names its file as `item`.
    const item = (source?.item ?? source) as typeof source;
    return [[item?.id, item?.name]];
  },
  sample: (trigger) => ({
    synthetic: true,
    type: 'webhook_event',
    id: randomUUID(),
    created_at: new Date().toISOString(),
    trigger,
    source: { type: 'file', id: String(randomInt(2 ** 40)), name: 'invoice-1042.pdf' },
  }),
});
