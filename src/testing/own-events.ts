import { randomUUID } from 'node:crypto';
import { suggest, UserError } from '../runtime/user-error.js';
import type { EventOf } from '../sources/event-types.js';
import { INBOX_TYPES } from '../sources/registry.js';

type OwnType = (typeof INBOX_TYPES)[number];

const ID = '1';

function samples(): { [Type in OwnType]: EventOf<Type>['payload'] } {
  const group = { source: 'portal', kind: 'extraction', groupId: randomUUID(), total: 2, received: 2 };
  return {
    'inbox:group.complete': group,
    'inbox:group.changed': group,
    'inbox:group.incomplete': { ...group, received: 1, missing: [2] },
    'inbox:job.dead': {
      handler: 'example',
      eventId: ID,
      eventType: 'portal:extraction',
      attempts: 16,
      errorName: 'Error',
    },
    'inbox:handler.failing': { handler: 'example', eventId: ID, eventType: 'portal:extraction', errorName: 'Error' },
    'inbox:delivery.held': { source: 'portal', heldId: ID, reason: 'invalid' },
    'inbox:source.rejecting': {
      source: 'portal',
      reason: 'signature_mismatch',
      count: 10,
      lastAcceptedAt: null,
      unverified: 0,
      firstExpiresAt: null,
    },
    'inbox:source.silent': { source: 'portal', quietSeconds: 86_400, lastAcceptedAt: null },
  };
}

/** A made-up payload of one of the inbox's own events. */
export function ownSampleOf(type: string): object {
  const sample = samples()[type as OwnType];
  if (sample) return sample;
  throw new UserError(
    `There is no event "${type}".${suggest(type, INBOX_TYPES)} The types are: ${INBOX_TYPES.join(', ')}.`,
  );
}
