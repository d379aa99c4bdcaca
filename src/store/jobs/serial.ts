import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { type EventRow, type StoredEvent, type Subscriber, toEvent } from './queue.js';

/**
 * The oldest jobs that have no serial key yet. They are not locked: if one replica could skip what another is reading,
 * a newer job could reach its key first.
 */
export async function readUnkeyed(
  sql: Sql,
  handler: Subscriber,
  maxJobs: number,
  maxBytes: number,
): Promise<StoredEvent[]> {
  const { rows } = await sql.query<EventRow>(
    `select id, source, type, dedupe_key, body from (
       select e.*, sum(e.size) over (order by j.due_at, j.event_id rows unbounded preceding) - e.size as bytes_before
       from (select event_id, due_at from webhook_inbox.jobs
             where handler = $1 and state = 'ready' and type ~ $2 order by due_at, event_id limit $3) j,
         lateral (select * from webhook_inbox.events where id = j.event_id limit 1) e
     ) sized where bytes_before < $4`,
    [handler.name, handler.pattern, maxJobs, maxBytes],
  );
  return rows.map(toEvent);
}

export async function keyJobs(
  sql: Sql,
  handler: string,
  keys: { eventId: string; key: string | null }[],
): Promise<void> {
  const rows = keys.map(({ eventId, key }) => ({ eventId, key: key === null ? null : toStored(key) }));
  await sql.query(`select ${fn.key_jobs}($1, $2)`, [handler, JSON.stringify(rows)]);
}
