import type { Sql } from '../../store/db/database.js';
import { isJoinEvent } from '../../store/events/app-keys.js';
import { type EventRecord, readBody } from '../../store/reports/records.js';

export interface Subject {
  kind: 'group' | 'event' | 'held';
  /** For a group, its key. */
  id: string;
}

/** What an `inbox:` event or a join's own event is about. */
export async function subjectOf(
  sql: Sql,
  { id, source, type, dedupeKey }: Pick<EventRecord, 'id' | 'source' | 'type' | 'dedupeKey'>,
): Promise<Subject | null> {
  if (isJoinEvent({ source, dedupeKey })) return { kind: 'group', id: dedupeKey.split(/[#:]/)[1] as string };
  const key = dedupeKey.split(':')[1] as string;
  if (type.startsWith('inbox:group.')) return { kind: 'group', id: key };
  if (type === 'inbox:delivery.held') return { kind: 'held', id: key };
  const body = ['inbox:job.dead', 'inbox:handler.failing'].includes(type) && (await readBody(sql, id));
  return body ? { kind: 'event', id: JSON.parse(body.toString()).eventId } : null;
}
