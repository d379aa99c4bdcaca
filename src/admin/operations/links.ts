import type { Sql } from '../../store/db/database.js';
import { type EventRecord, readBody } from '../../store/reports/records.js';

export interface Subject {
  kind: 'group' | 'event' | 'held';
  /** For a group, its key. */
  id: string;
}

/** What an `inbox:` event is about. */
export async function subjectOf(
  sql: Sql,
  { id, type, dedupeKey }: Pick<EventRecord, 'id' | 'type' | 'dedupeKey'>,
): Promise<Subject | null> {
  const key = dedupeKey.split(':')[1] as string;
  if (type.startsWith('inbox:group.')) return { kind: 'group', id: key };
  if (type === 'inbox:delivery.held') return { kind: 'held', id: key };
  const body = type === 'inbox:job.dead' && (await readBody(sql, id));
  return body ? { kind: 'event', id: JSON.parse(body.toString()).eventId } : null;
}
