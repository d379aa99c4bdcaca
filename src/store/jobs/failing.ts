import type { Sql } from '../db/database.js';

/** Ends the state `failing` of each of these handlers, if the handler's success came after that state began. */
export async function clearFailing(sql: Sql, successes: { handler: string; agoMs: number }[]): Promise<void> {
  await sql.query(
    `update webhook_inbox.handlers set failing_since = null
     from jsonb_to_recordset($1) as success (handler text, "agoMs" float8)
     where name = success.handler and failing_since < now() - success."agoMs" * interval '1 ms'`,
    [JSON.stringify(successes)],
  );
}
