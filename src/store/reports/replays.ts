// What an operator must know before jobs run again.
import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import { columnsOf, type JobKey } from '../jobs/states.js';
import { SHOWN_NAME } from './handlers.js';

/** Those of these jobs whose last attempt was cancelled during its call. `name` is the handler's name now. */
export async function readInterrupted(
  sql: Sql,
  jobs: JobKey[],
): Promise<(JobKey & { name: string; replayable: boolean })[]> {
  const { rows } = await sql.query(
    `select j.id, j.handler, ${SHOWN_NAME} as name, h.replayable
     from unnest($1::bigint[], $2::text[]) as j (id, handler) join webhook_inbox.handlers h on h.name = j.handler collate "C"
     where (select outcome from webhook_inbox.attempts where event_id = j.id and handler = h.name
            order by position desc limit 1) = 'cancelled'`,
    columnsOf(jobs),
  );
  return rows;
}

/**
 * Who replayed done jobs of this handler, among the events from `start` to before `end`, after `sinceId` and before the
 * action `actionId` began. Nothing if nobody did.
 */
export async function findEarlierReplayer(
  sql: Sql,
  { handler, actionId, sinceId }: { handler: string; actionId: string; sinceId: bigint },
  { start, end }: { start: bigint; end: bigint },
): Promise<string | undefined> {
  const { rows } = await sql.query(
    `select actor from webhook_inbox.audit a
     where handler = $1 and id >= $3 and action = 'replay' and filter ->> 'state' = 'done' and count > 0
       and (id >= (select id from webhook_inbox.audit where action_id = $2)) is not true
       and (select true from webhook_inbox.audit_subjects where subject_id >= $4 and subject_id < $5 and audit_id = a.id limit 1)
     limit 1`,
    [handler, actionId, sinceId, start, end],
  );
  return rows[0] && fromStored(rows[0].actor);
}
