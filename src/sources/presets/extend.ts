import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { EXTEND_EVENTS } from './event-names.js';
import { definePreset, named, textKey } from './preset.js';
import { v0Scheme } from './schemes.js';

const envelope = z.looseObject({ eventId: z.string().min(1), eventType: z.string(), payload: z.looseObject({}) });

/**
 * The source for Extend, a service that processes documents.
 *
 * - Signing key: the endpoint's `wss_…` secret, in `EXTEND_WEBHOOK_SECRET`.
 * - Event name: `eventType`, as in `extend:extract_run.processed`.
 * - Dedupe key: `eventId`.
 *
 * @example
 * // sources/extend.ts, which receives at /webhooks/extend
 * export default extend();
 */
export const extend = definePreset({
  secretEnv: 'EXTEND_WEBHOOK_SECRET',
  keyHelp: 'Copy the signing secret of the webhook endpoint from Extend. It starts with "wss_".',
  signature: {
    ...v0Scheme('x-extend-request-signature', 'x-extend-request-timestamp', ''),
    key: textKey('a signing secret, not an API key', /^(?!sk_)/, 'wss_'),
  },
  envelope,
  events: named(EXTEND_EVENTS, envelope),
  typeOf: (payload) => payload.eventType,
  // A large payload is a link that lasts an hour. A retry with a fresh link is held as a conflict, so that link is not lost.
  dedupeKey: (payload) => payload.eventId,
  refs({ payload }) {
    const files = [payload.file, payload.files].flat() as ({ id?: unknown; name?: unknown } | null | undefined)[];
    return [payload.id, payload.batchId, ...files.map((file) => [file?.id, file?.name])];
  },
  sample: (name) => ({
    synthetic: true,
    eventId: `event_${randomUUID()}`,
    eventType: name,
    payload: {
      object: name.split('.')[0],
      id: `run_${randomUUID()}`,
      file: { object: 'file', id: `file_${randomUUID()}`, name: 'invoice-1042.pdf' },
    },
  }),
});
