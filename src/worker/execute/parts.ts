import { PermanentError } from '../../handlers/errors.js';
import { parseBody } from '../../sources/body.js';
import type { GroupPayload, InboxEvent } from '../../sources/event-types.js';
import type { Sql } from '../../store/db/database.js';
import { isJoinEvent } from '../../store/events/app-keys.js';
import { type Member, readMembers } from '../../store/events/groups.js';
import type { StoredEvent } from '../../store/events/stored-event.js';
import { toInboxEvent } from '../event.js';

export async function* partsOf(
  event: Pick<StoredEvent, 'source' | 'type' | 'dedupeKey' | 'body'>,
  sql: () => Sql,
  options?: { all?: boolean | undefined },
): AsyncGenerator<InboxEvent> {
  const isJoin = isJoinEvent(event);
  if (!isJoin && !event.type.startsWith('inbox:group.')) {
    throw new PermanentError(
      "parts() works only for inbox:group.complete, .changed and .incomplete, and for a join's events, such as app:<kind>.complete.",
    );
  }
  const group = parseBody(event.body) as GroupPayload;
  let last: Member | undefined;
  for (;;) {
    const members = await readMembers(sql(), group, Boolean(options?.all), last);
    if (members.length === 0) return;
    for (last of members) {
      if (last.event) yield toInboxEvent(last.event);
      // If an erased part were skipped, the handler would take an incomplete group for a complete one.
      // A join goes on without the customer whom an operator erased, but not without a body that retention removed.
      else if (last.isPart && !(isJoin && last.erasedByOperator))
        throw new PermanentError(`Part ${last.index} of this group, event ${last.eventId}, was erased.`);
    }
  }
}
