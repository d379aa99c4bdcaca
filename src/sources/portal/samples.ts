import { randomUUID } from 'node:crypto';

/** The portal publishes no example payloads, so these hold its documented fields and made-up values. */
export function portalSample(name: string): object {
  const id = randomUUID();
  const fields = new Map<string, object>([
    ['extraction', {}],
    ['classification', { classificationGroupId: id, classificationGroupIndex: 1, classificationGroupTotal: 2 }],
    ['generation', { downloadUrl: 'https://files.example.com/summary.pdf?signature=synthetic' }],
  ]);
  return {
    synthetic: true,
    _id: id.replaceAll('-', '').slice(0, 24),
    eventId: id,
    status: 'Processed',
    metadata: {},
    ...(fields.get(name) ?? { webhookType: name }),
  };
}
