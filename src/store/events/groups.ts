import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { type EventRow, type StoredEvent, toEvent } from '../jobs/queue.js';

const PARTS_PER_READ = 50;
const BYTES_PER_READ = 4 * 2 ** 20;

export interface Part {
  index: string;
  eventId: string;
  /** Absent if it was erased. */
  event: StoredEvent | undefined;
}

/** The next few parts after this index. */
export async function readParts(
  sql: Sql,
  group: { source: string; kind: string; groupId: string },
  afterIndex: string,
): Promise<Part[]> {
  const { rows } = await sql.query<EventRow & { index: string }>(
    `select index, id, source, type, dedupe_key, body from (
       select p.index, e.*, sum(e.size) over (order by p.index) - e.size as bytes_before
       from (select * from webhook_inbox.group_parts
             where group_key = (select webhook_inbox.group_key($1, $2, $3)) and index > $4 order by index limit $5) p,
         lateral (select * from webhook_inbox.events where id = p.event_id limit 1) e
     ) sized where bytes_before < $6 order by index`,
    [group.source, toStored(group.kind), toStored(group.groupId), afterIndex, PARTS_PER_READ, BYTES_PER_READ],
  );
  return rows.map((row) => ({ index: row.index, eventId: row.id, event: row.body ? toEvent(row) : undefined }));
}

/** Announces up to `limit` groups that have waited too long for a part, and returns how many. */
export async function timeOutGroups(sql: Sql, timeoutSeconds: number, limit: number): Promise<number> {
  const { rowCount } = await sql.query(
    `update webhook_inbox.groups g set incomplete_event_id = ${fn.announce_group}('group.incomplete', g)
     where key = any (array(
       select key from webhook_inbox.groups
       where complete_event_id is null and incomplete_event_id is null and last_part_at < now() - make_interval(secs => $1)
       order by last_part_at limit $2 for update skip locked))`,
    [timeoutSeconds, limit],
  );
  return rowCount ?? 0;
}
