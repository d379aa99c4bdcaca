import { parseBody } from '../sources/body.js';
import type { InboxEvent } from '../sources/event-types.js';
import { timeOf } from '../store/db/ids.js';
import type { StoredEvent } from '../store/events/stored-event.js';

export function toInboxEvent(
  { id, type, source, dedupeKey, body, headers, parentId }: StoredEvent,
  payload: unknown = parseBody(body),
): InboxEvent {
  return {
    id,
    type,
    source,
    dedupeKey,
    receivedAt: timeOf(id),
    payload,
    rawBody: body,
    headers: { ...headers },
    parentId,
  };
}
