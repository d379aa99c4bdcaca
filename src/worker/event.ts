import { parseBody } from '../sources/body.js';
import type { InboxEvent } from '../sources/event-types.js';
import { splitStoredHeaders } from '../sources/query.js';
import { timeOf } from '../store/db/ids.js';
import type { StoredEvent } from '../store/events/stored-event.js';

export function toInboxEvent(
  { id, type, source, dedupeKey, body, headers: stored, parentId }: StoredEvent,
  // An emitted payload was written from JavaScript's own numbers, so none of them has to become a string.
  payload: unknown = source === 'app' ? JSON.parse(body.toString()) : parseBody(body),
): InboxEvent {
  const { headers, query } = splitStoredHeaders(stored);
  return {
    id,
    type,
    source,
    dedupeKey,
    receivedAt: timeOf(id),
    payload,
    rawBody: body,
    headers,
    query,
    parentId,
  };
}
