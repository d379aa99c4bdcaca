import type { Issue } from '../../sources/interpret.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';

export async function updateIssues(sql: Sql, id: string, issues: Issue[]): Promise<void> {
  await sql.query('update webhook_inbox.held set issues = $2 where id = $1', [id, JSON.stringify(issues)]);
}

/**
 * Settles a held delivery against the event that now has its key. With the same bytes it is released, and its own copy
 * goes. Otherwise it is a conflict. Returns whether it was released.
 */
export async function settleHeld(sql: Sql, id: string, eventId: string): Promise<boolean> {
  const { rowCount } = await sql.query(
    `update webhook_inbox.held h set released_as = e.id, body = null, issues = null, headers = null
     from webhook_inbox.events e where h.id = $1 and e.id = $2 and e.body_hash = h.body_hash`,
    [id, eventId],
  );
  if (rowCount) return true;
  await sql.query(`update webhook_inbox.held set reason = 'conflict', original_id = $2, issues = null where id = $1`, [
    id,
    eventId,
  ]);
  return false;
}

export async function findUnreplayableSubscribers(sql: Sql, type: string): Promise<string[]> {
  const { rows } = await sql.query(
    `select distinct name from webhook_inbox.handlers join webhook_inbox.subscriptions on handler = name
     where not replayable and $1 ~ pattern order by name`,
    [toStored(type)],
  );
  return rows.map((row) => row.name);
}
