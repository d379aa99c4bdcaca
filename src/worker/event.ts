import { parseBody } from '../sources/body.js';
import type { InboxEvent } from '../sources/event-types.js';
import { splitStoredHeaders } from '../sources/query.js';
import { timeOf } from '../store/db/ids.js';
import type { StoredEvent } from '../store/events/stored-event.js';

/** `parsed` is the payload, if intake has parsed it already. Throws if the event could not be decrypted. */
export function toInboxEvent(
  { id, type, source, dedupeKey, body, headers: stored, parentId, unreadable }: StoredEvent,
  parsed?: unknown,
): InboxEvent {
  if (unreadable) throw unreadable;
  // An emitted payload was written from JavaScript's own numbers, so none of them has to become a string.
  const payload = parsed !== undefined ? parsed : source === 'app' ? JSON.parse(body.toString()) : parseBody(body);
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
