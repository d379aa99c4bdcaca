import type { Sql } from '../db/database.js';

/** Whether any job of these handlers is running or could start now. */
export async function hasWorkNow(sql: Sql, handlers: string[]): Promise<boolean> {
  const { rowCount } = await sql.query(
    `select from webhook_inbox.jobs join webhook_inbox.handlers on name = handler
     where name = any ($1) and (state = 'running' or (state not in ('behind', 'dead') and greatest(due_at, paused_until) <= now()))
     limit 1`,
    [handlers],
  );
  return Boolean(rowCount);
}

export async function endWaits(sql: Sql): Promise<void> {
  await sql.query(
    `with resumed as (update webhook_inbox.handlers set paused_until = '-infinity')
     update webhook_inbox.jobs set due_at = now() where state not in ('running', 'dead') and due_at > now()`,
  );
}
