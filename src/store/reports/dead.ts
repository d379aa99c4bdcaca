import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';
import { columnsOf, type JobKey } from '../jobs/states.js';
import { SHOWN_NAME } from './handlers.js';
import { hashOf, LAST_MESSAGE } from './listings.js';

/** The dead jobs of one handler that have the same error and the same message. */
export interface DeadGroup {
  handler: string;
  error: string;
  message: string;
  /** With `handler` and `error`, the filter that selects this group. */
  messageHash: string;
  count: number;
  latestEventId: string;
  lastDiedAt: Date;
}

/** Largest first. `handler` is a stored name, and `message` a part of the message in any case. */
export async function readDeadGroups(
  sql: Sql,
  { handler, message }: { handler?: string | undefined; message?: string | undefined },
  offset: number,
  limit: number,
): Promise<DeadGroup[]> {
  const { rows } = await sql.query<DeadGroup>(
    `with dead as materialized (
       select event_id, handler, due_at, coalesce(error, '') as error, coalesce(${LAST_MESSAGE}, '') as message
       from webhook_inbox.jobs j where state = 'dead' and ($1::text is null or handler = $1)
     )
     select ${SHOWN_NAME} as handler, error, message, ${hashOf('message')} as "messageHash", count, "latestEventId", "lastDiedAt"
     from (select handler, error, message, count(*)::int, max(event_id) as "latestEventId", max(due_at) as "lastDiedAt"
           from dead where $2::text is null or strpos(lower(message), lower($2)) > 0
           group by 1, 2, 3 order by 4 desc, 5 desc, 1 offset $3 limit $4) g
     join webhook_inbox.handlers h on h.name = g.handler order by count desc, "latestEventId" desc, g.handler`,
    [handler, message && toStored(message), offset, limit],
  );
  return rows.map((row) => ({ ...row, error: fromStored(row.error), message: fromStored(row.message) }));
}

/** How many of these jobs last failed with each error and message. */
export async function countErrors(sql: Sql, jobs: JobKey[]): Promise<{ error: string; count: number }[]> {
  const { rows } = await sql.query(
    `select error, message, count(*)::int from unnest($1::bigint[], $2::text[]) as j (event_id, name), lateral (
       select error, message from webhook_inbox.attempts where event_id = j.event_id and handler = j.name collate "C"
       order by position desc limit 1) a
     where error is not null and (select true from webhook_inbox.done_jobs where handler = j.name collate "C" and ended_as is null
       and event_id = j.event_id and type = (select type from webhook_inbox.events where id = j.event_id)) is null
     group by 1, 2`,
    columnsOf(jobs),
  );
  return rows.map(({ error, message, count }) => ({
    error: fromStored(error) + (message ? `: ${fromStored(message).slice(0, 200)}` : ''),
    count,
  }));
}
