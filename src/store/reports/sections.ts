import type { Sql } from '../db/database.js';

/** Which of the dashboard's lists have no rows under any filter. Each test reads one index entry, or one for each handler. */
export async function readEmptySections(sql: Sql): Promise<string[]> {
  const { rows } = await sql.query(
    `select
       exists (select from webhook_inbox.handlers h where (
         select true from webhook_inbox.jobs where handler = h.name and state = 'dead' order by due_at limit 1)) as dead,
       (select min(id) from webhook_inbox.held where body is not null) is not null as held,
       exists (select from webhook_inbox.groups) or exists (select from webhook_inbox.held_parts) as groups,
       exists (select from webhook_inbox.audit) or (select min(id) from webhook_inbox.audit_reads) is not null as audit`,
  );
  return Object.keys(rows[0]).filter((section) => !rows[0][section]);
}
