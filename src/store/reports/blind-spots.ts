import type { Sql } from '../db/database.js';

/** SQL: a row of `audit` that removed bodies. The action `encrypt` is on record only when it gives up a lost key. */
export const IS_ERASURE = `action in ('erase', 'encrypt') and count > 0`;

/** No index lists the erased events. Retention starts with the oldest events, and the audit has the operators' erasures. */
export async function hasErasedBodies(sql: Sql, retentionDays: number | undefined): Promise<boolean> {
  const { rows } = await sql.query(
    `select exists (select from webhook_inbox.audit where ${IS_ERASURE})
       or exists (
         select from (select id, erased_by from webhook_inbox.events order by id limit 20) oldest
         where erased_by in ('retention', 'operator') or webhook_inbox.time_of(id) < now() - $1 * interval '1 day') as erased`,
    [retentionDays],
  );
  return rows[0].erased;
}
