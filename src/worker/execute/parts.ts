import { PermanentError } from '../../handlers/errors.js';
import type { GroupPayload, InboxEvent } from '../../sources/event-types.js';
import { parseBody } from '../../sources/interpret.js';
import type { Sql } from '../../store/db/database.js';
import { readParts } from '../../store/events/groups.js';
import type { StoredEvent } from '../../store/jobs/queue.js';
import { toInboxEvent } from '../event.js';

export async function* partsOf(event: StoredEvent, sql: () => Sql): AsyncGenerator<InboxEvent> {
  if (!event.type.startsWith('inbox:group.')) {
    throw new PermanentError('parts() works only for inbox:group.complete and inbox:group.incomplete.');
  }
  const group = parseBody(event.body) as GroupPayload;
  let after = '-1';
  for (;;) {
    const parts = await readParts(sql(), group, after);
    if (parts.length === 0) return;
    for (const { index, eventId, event: part } of parts) {
      // Skipping it would pass off a part of the set as the whole.
      if (!part) throw new PermanentError(`Part ${index} of this group, event ${eventId}, was erased.`);
      yield toInboxEvent(part);
      after = index;
    }
  }
}
