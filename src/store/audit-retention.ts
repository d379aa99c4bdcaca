import type { Sql } from './db/database.js';
import { IS_ERASURE } from './reports/blind-spots.js';

const OLD = `id < webhook_inbox.id_at(now() - $1 * interval '24 hours')`;

/**
 * Two kinds of record say something about the present, so they outlast their age. The last pause or resume of a paused
 * handler says who paused it. The last erasure tells `find` that a document may be missing because it was erased.
 */
const STILL_NEEDED = `
  select max(a.id) from webhook_inbox.audit a join webhook_inbox.handlers h on h.name = a.handler
  where a.action in ('pause', 'resume') and h.paused_until = 'infinity' group by h.name
  union all
  (select id from webhook_inbox.audit where ${IS_ERASURE} order by id desc limit 1)`;

/**
 * Deletes up to `limit` rows from each table of the audit, and returns whether there may be more. One action can have a
 * million subjects. So they go first, a batch at a time, and its record goes last.
 */
export async function expireAudit(sql: Sql, days: number, limit: number): Promise<boolean> {
  const { rows } = await sql.query(
    `with old as materialized (
       select id from webhook_inbox.audit where ${OLD} and id <> all (array(${STILL_NEEDED})) order by id limit $2
     ), subjects as (
       delete from webhook_inbox.audit_subjects where ctid = any (array(
         select ctid from webhook_inbox.audit_subjects where audit_id = any (array(table old)) limit $2))
       returning 1
     ), records as (
       delete from webhook_inbox.audit where id = any (array(table old)) and (select count(*) from subjects) < $2
       returning id
     ), steps as (
       delete from webhook_inbox.audit_steps where audit_id = any (array(table records))
     ), reads as (
       delete from webhook_inbox.audit_reads where id = any (array(
         select id from webhook_inbox.audit_reads where ${OLD} order by id limit $2))
       returning 1
     )
     select $2 in ((select count(*) from subjects), (select count(*) from records), (select count(*) from reads)) as more`,
    [days, limit],
  );
  return rows[0].more;
}
