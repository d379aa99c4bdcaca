// The audit's records of the action `read`. They have a table of their own, so no other listing has to skip them.
import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';
import type { AuditRecord, AuditScope } from './audit.js';

export interface Read {
  /** The names of the fields that were shown, or `search`. Never their values, and never the text that was searched for. */
  shown: string[];
  /** The events and held deliveries that they were shown of. */
  subjectIds: string[];
}

export async function recordReads(sql: Sql, actor: string, reads: Read[]): Promise<void> {
  await sql.query(
    `with recorded as (
       insert into webhook_inbox.audit_reads (id, actor, shown, subject_ids)
       select (${fn.new_ids}(1))[1], $1, shown, "subjectIds"
       from json_to_recordset($2) as reads (shown text[], "subjectIds" bigint[])
     )
     select ${fn.commit_durably}()`,
    [toStored(actor), JSON.stringify(reads)],
  );
}

const MAX_NAMED = 100;

/** Newest first. */
export async function readReads(sql: Sql, scope: AuditScope, limit: number): Promise<AuditRecord[]> {
  const { rows } = await sql.query(
    // Each inner query leaves the planner only the index that fits. Otherwise it may walk all ids in search of a rare match.
    `select id, webhook_inbox.time_of(id) as at, actor, shown, cardinality(subject_ids) as count,
       subject_ids[1:${MAX_NAMED}]::text[] as "subjectIds"
     from (
       (select * from webhook_inbox.audit_reads where $3::text[] is null and $4::bigint is null and id >= $1 and id < $2
        order by id desc limit $5)
       union all
       select own.* from unnest($3) as named (actor), lateral (
         select * from webhook_inbox.audit_reads where (actor, id) >= (named.actor, $1) and (actor, id) < (named.actor, $2)
         order by actor desc, id desc limit $5) own
       where $4 is null
       union all
       select * from (select * from webhook_inbox.audit_reads where $4 is not null and subject_ids @> array[$4] offset 0) about
       where id >= $1 and id < $2 and ($3 is null or actor = any ($3))
     ) reads order by id desc limit $5`,
    [scope.fromId, scope.toId, scope.actors?.map(toStored), scope.subjectId, limit],
  );
  return rows.map(({ id, at, actor, count, ...read }) => ({
    ...{ id, at, actor: fromStored(actor), action: 'read', handler: null, filter: {}, reason: null, count },
    ...{ jobs: {}, emitted: 0, finished: true, read },
  }));
}
