import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { fromStored, toStored } from '../db/text.js';
import { SHOWN_NAME } from './handlers.js';

export interface AuditRecord {
  id: string;
  at: Date;
  actor: string;
  action: string;
  handler: string | null;
  filter: Record<string, string>;
  reason: string | null;
  count: number;
  /** How many jobs of each handler it changed, by the name that the handler had then. */
  jobs: Record<string, number>;
  /** For an erasure: how many events it erased because they came from an erased event. */
  emitted: number;
  /** False while a bulk action goes on, and for good if it was cut short. */
  finished: boolean;
  /** Only for the action `read`. */
  read?: { shown: string[]; subjectIds: string[] } | undefined;
}

export interface AuditStep {
  actionId: string;
  actor: string;
  action: string;
  /** Its stored name. */
  handler?: string | undefined;
  filter: Record<string, string>;
  reason?: string | undefined;
  /** Where in the action this step starts. */
  step: string;
}

export interface Change<Answer> {
  /** The answer is stored for ever, so it must hold nothing from a payload. */
  answer: Answer;
  count: number;
  jobs?: { name: string; count: number }[];
  emitted?: number;
  /** The events and held deliveries that were changed. */
  subjectIds: string[];
  finished: boolean;
}

/** What is on record under this step's action id, if anything. */
export async function readStep<Answer>(
  sql: Sql,
  { actionId, step }: Pick<AuditStep, 'actionId' | 'step'>,
): Promise<
  { action: string; handler: string | null; filter: Record<string, string>; answer: Answer | null } | undefined
> {
  const { rows } = await sql.query(
    `select action, handler, filter, (select answer from webhook_inbox.audit_steps where audit_id = id and step = $2)
     from webhook_inbox.audit where action_id = $1`,
    [actionId, step],
  );
  return rows[0];
}

export async function recordStep(sql: Sql, step: AuditStep, change: Change<unknown>): Promise<void> {
  await sql.query(
    `with record as (
       insert into webhook_inbox.audit as a (id, action_id, actor, action, handler, filter, reason, count, finished, jobs, emitted)
       values ((${fn.new_ids}(1))[1], $1, $2, $3, $4, $5, $6, $7, $8, $12, $13)
       on conflict (action_id) do update set count = a.count + excluded.count, finished = excluded.finished,
         emitted = a.emitted + excluded.emitted,
         jobs = (select jsonb_object_agg(key, sum) from (
           select key, sum(value::bigint) from (select * from jsonb_each(a.jobs) union all select * from jsonb_each(excluded.jobs)) counts
           group by key) sums)
       returning id
     ), answered as (
       insert into webhook_inbox.audit_steps (audit_id, step, answer) select id, $9, $10 from record
     )
     insert into webhook_inbox.audit_subjects (subject_id, audit_id) select unnest($11::bigint[]), id from record
     on conflict do nothing`,
    [
      step.actionId,
      toStored(step.actor),
      step.action,
      step.handler,
      JSON.stringify(step.filter),
      step.reason && toStored(step.reason),
      change.count,
      change.finished,
      step.step,
      JSON.stringify(change.answer),
      change.subjectIds,
      change.jobs?.length
        ? JSON.stringify(Object.fromEntries(change.jobs.map(({ name, count }) => [name, count])))
        : null,
      change.emitted ?? 0,
    ],
  );
}

const COLUMNS = `a.id, webhook_inbox.time_of(a.id) as at, a.actor, a.action, a.filter, a.reason, a.count::float8, a.finished,
  coalesce(a.jobs, '{}') as jobs, a.emitted::float8,
  (select ${SHOWN_NAME} from webhook_inbox.handlers h where h.name = a.handler) as handler`;

const toRecord = <Row extends AuditRecord>(row: Row): Row => ({
  ...row,
  actor: fromStored(row.actor),
  reason: row.reason && fromStored(row.reason),
});

export interface AuditScope {
  fromId: string;
  /** Exclusive. */
  toId: string;
  subjectId?: string | undefined;
  /** Any of these. */
  actors?: string[] | undefined;
  action?: string | undefined;
  /** Selects the actions that named this handler, by its stored name. */
  handler?: string | undefined;
  /** With `handler`: also selects the actions that changed jobs under any of these names. */
  handlerNames?: string[] | undefined;
}

/** Newest first. */
export async function readAudit(sql: Sql, scope: AuditScope, limit: number): Promise<AuditRecord[]> {
  const { rows } = await sql.query(
    `select ${COLUMNS} from webhook_inbox.audit a
     where id >= $1 and id < $2 and ($3::text[] is null or actor = any ($3)) and ($4::text is null or action = $4)
       and ($5::text is null or handler = $5 or jobs ?| $8)
       and ($6::bigint is null or id = any (array(select audit_id from webhook_inbox.audit_subjects where subject_id = $6)))
     order by id desc limit $7`,
    [
      scope.fromId,
      scope.toId,
      scope.actors?.map(toStored),
      scope.action,
      scope.handler,
      scope.subjectId,
      limit,
      scope.handlerNames,
    ],
  );
  return rows.map(toRecord);
}

/** Everyone who is on record. It skips through the index from one name to the next, where DISTINCT would read every record. */
export async function readActors(sql: Sql, table: 'audit' | 'audit_reads'): Promise<string[]> {
  const { rows } = await sql.query(
    `with recursive actors (actor) as (
       select min(actor) from webhook_inbox.${table}
       union all
       select (select min(actor) from webhook_inbox.${table} where actor > previous.actor) from actors previous
       where previous.actor is not null
     )
     select actor from actors where actor is not null`,
  );
  return rows.map((row) => fromStored(row.actor));
}

/** The id of the record of this action. */
export async function findRecordId(sql: Sql, actionId: string): Promise<string | undefined> {
  const { rows } = await sql.query('select id from webhook_inbox.audit where action_id = $1', [actionId]);
  return rows[0]?.id;
}

/** What the steps of an action answered, in no order. */
export async function readAnswers<Answer>(sql: Sql, recordId: string): Promise<Answer[]> {
  const { rows } = await sql.query('select answer from webhook_inbox.audit_steps where audit_id = $1', [recordId]);
  return rows.map((row) => row.answer);
}

/** What operators did to these events and held deliveries, oldest first. */
export async function readActionsOn(sql: Sql, ids: string[]): Promise<(AuditRecord & { subjectId: string })[]> {
  const { rows } = await sql.query(
    `select s.subject_id as "subjectId", ${COLUMNS}
     from webhook_inbox.audit_subjects s join webhook_inbox.audit a on a.id = s.audit_id
     where s.subject_id = any ($1) order by a.id, s.subject_id`,
    [ids],
  );
  return rows.map(toRecord);
}

/** The end of this millisecond by the database's clock, which ids and finish times go by. */
export async function readTime(sql: Sql): Promise<Date> {
  const { rows } = await sql.query('select floor(extract(epoch from clock_timestamp()) * 1000)::float8 + 1 as ms');
  return new Date(rows[0].ms);
}
