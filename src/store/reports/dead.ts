import { createPacer } from '../../runtime/pacer.js';
import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';
import { showText } from '../encryption/columns.js';
import { columnsOf, type JobKey } from '../jobs/states.js';
import { SHOWN_NAME } from './handlers.js';
import { errorMayHold, LAST_MESSAGE, messageFilter } from './messages.js';
import { readEvents } from './records.js';

/** The dead jobs of one handler that have the same error and the same message. */
export interface DeadGroup {
  handler: string;
  error: string;
  message: string;
  /** With `handler` and `error`, the filter that selects this group. */
  messageHash: string;
  count: number;
  latestEventId: string;
  /** The `key` of that event. */
  latestEventKey: string | null;
  lastDiedAt: Date;
}

/** Largest first. `handler` is a stored name, and `message` a part of the error or its message, in any case. */
export async function readDeadGroups(
  sql: Sql,
  { handler, message }: { handler?: string | undefined; message?: string | undefined },
  offset: number,
  limit: number,
): Promise<DeadGroup[]> {
  const text = message && toStored(message);
  // All jobs of a group have one message, so it is read from one job. Without a filter, that is only done for this page.
  const readPage = (offset: number, limit: number | null) =>
    sql.query<DeadGroup>(
      `with page as (
         select * from (
           select handler, coalesce(error, '') as error, message_hash, count(*)::int, max(event_id) as event_id, max(due_at) as died_at
           from webhook_inbox.jobs where state = 'dead' and ($1::text is null or handler = $1)
           group by handler, jobs.error, message_hash order by count desc, event_id desc, handler offset 0) j
         where $2::text is null or ${errorMayHold('j.error', LAST_MESSAGE, '$2')} offset $3 limit $4
       )
       select ${SHOWN_NAME} as handler, error, coalesce(${LAST_MESSAGE}, '') as message,
         message_hash as "messageHash", count, event_id as "latestEventId", died_at as "lastDiedAt"
       from page j join webhook_inbox.handlers h on h.name = j.handler order by count desc, event_id desc, j.handler`,
      [handler, text, offset, limit],
    );
  let rows: DeadGroup[] = [];
  if (text && sql.keyring.keys.size > 0) {
    // The database cannot tell where a page of matches ends among encrypted messages.
    const matches = messageFilter(sql, text);
    const pause = createPacer();
    for (const row of (await readPage(0, null)).rows) {
      if (matches(row.latestEventId, row.error, row.message) && rows.push(row) === offset + limit) break;
      await pause();
    }
    rows = rows.slice(offset);
  } else rows = (await readPage(offset, limit)).rows;
  const latest = await readEvents(
    sql,
    rows.map((row) => row.latestEventId),
  );
  const keys = new Map(latest.map(({ id, key }) => [id, key]));
  return rows.map((row) => ({
    ...row,
    error: fromStored(row.error),
    message: showText(sql.keyring, 'message', row.message, row.latestEventId),
    latestEventKey: keys.get(row.latestEventId) ?? null,
  }));
}

/** How many of these jobs last failed with each error and message. */
export async function countErrors(sql: Sql, jobs: JobKey[]): Promise<{ error: string; count: number }[]> {
  const { rows } = await sql.query(
    `select error, min(message) as message, min(event_id) as id, count(*)::int from unnest($1::bigint[], $2::text[]) as j (event_id, name), lateral (
       select error, message, message_hash from webhook_inbox.attempts where event_id = j.event_id and handler = j.name collate "C"
       order by position desc limit 1) a
     where error is not null and (select true from webhook_inbox.done_jobs where handler = j.name collate "C" and ended_as is null
       and event_id = j.event_id and type = (select type from webhook_inbox.events where id = j.event_id)) is null
     group by error, coalesce(message_hash::text, message)`,
    columnsOf(jobs),
  );
  return rows.map(({ error, message, id, count }) => ({
    error: fromStored(error) + (message ? `: ${showText(sql.keyring, 'message', message, id).slice(0, 200)}` : ''),
    count,
  }));
}
