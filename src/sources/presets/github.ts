import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import { hexSignature } from '../signature.js';
import { GITHUB_EVENTS } from './event-names.js';
import { defineBodyKeyedPreset, named, sampleId, sha256 } from './preset.js';

const envelope = z.looseObject({ action: z.string().nullish() });

/**
 * The source for GitHub. GitHub does not retry, so after an outage, redeliver from the webhook's Recent Deliveries.
 *
 * - Signing key: the webhook's secret, in `GITHUB_WEBHOOK_SECRET`.
 * - Event name: the `x-github-event` header, as in `github:push`.
 * - Duplicates: the same body with the same `x-github-delivery`. See `holdRepeatedBodies`.
 *
 * @example
 * // sources/github.ts, which receives at /webhooks/github
 * export default github();
 */
export const github = defineBodyKeyedPreset({
  secretEnv: 'GITHUB_WEBHOOK_SECRET',
  keyHelp: "It is the secret that you enter in the webhook's settings on GitHub. Make one with: openssl rand -hex 24",
  signature: hexSignature('x-hub-signature-256'),
  forms: true,
  headers: ['x-github-event', 'x-github-delivery', 'x-github-hook-id'],
  envelope,
  events: named(GITHUB_EVENTS, envelope),
  typeOf: (_payload, { headers }) => headers['x-github-event'],
  // Stored events keep both hashes. If either changed, a redelivery would become a second event.
  dedupeKey: (_payload, { rawBody }) => sha256(rawBody),
  contentOf: (_payload, { headers, rawBody }) => [
    sha256(rawBody),
    headers['x-github-event'],
    headers['x-github-delivery'],
  ],
  sample: (name) => ({
    synthetic: true,
    nonce: randomUUID(),
    ...(name === 'push' && { ref: 'refs/heads/main', commits: [] }),
    repository: { id: 1, full_name: 'example/example' },
    sender: { id: 1, login: 'example' },
  }),
  sampleHeaders: (name, body) => ({ 'x-github-event': name, 'x-github-delivery': sampleId(name, body) }),
});
