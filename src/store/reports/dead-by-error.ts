import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import type { DeadGroup } from './dead.js';
import { SHOWN_NAME } from './handlers.js';
import { readEvents } from './records.js';

/** The dead jobs of one handler that have the same error, whatever their messages are. */
export type ErrorGroup = Omit<DeadGroup, 'message' | 'messageHash'>;

/** Largest first. `handler` is a stored name. It reads no message. */
export async function readErrorGroups(
  sql: Sql,
  handler: string | undefined,
  offset: number,
  limit: number,
): Promise<ErrorGroup[]> {
  const { rows } = await sql.query<ErrorGroup>(
    `select ${SHOWN_NAME} as handler, coalesce(error, '') as error, count, latest_id as "latestEventId", died_at as "lastDiedAt"
     from (select handler, error, count(*)::int, max(event_id) as latest_id, max(due_at) as died_at from webhook_inbox.jobs
           where state = 'dead' and ($1::text is null or handler = $1) group by handler, error) j
     join webhook_inbox.handlers h on h.name = j.handler order by count desc, latest_id desc, j.handler offset $2 limit $3`,
    [handler, offset, limit],
  );
  const ids = rows.map(({ latestEventId }) => latestEventId);
  const keys = new Map((await readEvents(sql, ids)).map(({ id, key }) => [id, key]));
  return rows.map((row) => ({
    ...row,
    error: fromStored(row.error),
    latestEventKey: keys.get(row.latestEventId) ?? null,
  }));
}
