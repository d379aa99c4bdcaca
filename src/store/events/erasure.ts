import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { keyedMark } from '../encryption/hashes.js';
import { IS_JOIN_EVENT } from './app-keys.js';

/** What an erasure must know of an event or a held delivery. */
export interface Erasable {
  id: string;
  /** Null for a held delivery. */
  type: string | null;
  /** The inbox made the event for a join. */
  isJoinEvent: boolean;
  hasBody: boolean;
  erasedByOperator: boolean;
  /** An earlier erasure found the text with the given mark in the body. */
  erasedForText: boolean;
  /** The event is a group's part, and not only a runner-up for an index. */
  isPart: boolean;
  namesSeveralDocuments: boolean;
  /** The unfinished and dead jobs, by their handlers' stored names. */
  jobs: { handler: string; isTimer: boolean }[];
}

/** A text's mark in the two forms that a row can hold: plain, and keyed. */
const formsOf = ({ keyring }: Sql, mark: number | undefined) => [
  mark,
  mark === undefined || !keyring.hashingKey ? undefined : keyedMark(keyring, mark),
];

/** SQL: the form of the mark that belongs in this row of `events`. */
const MARK = 'case when encrypted_with is null then $2::smallint else $3::smallint end';

export async function readErasable(sql: Sql, ids: string[], mark?: number): Promise<Erasable[]> {
  const { rows } = await sql.query(
    `select id, type, is_join_event as "isJoinEvent", has_body as "hasBody", erased_by = 'operator' is true as "erasedByOperator",
       has_mark is true as "erasedForText",
       (select true from webhook_inbox.group_parts where event_id = found.id limit 1) is not null as "isPart",
       (select true from webhook_inbox.refs where id = found.id and document = 2 limit 1) is not null as "namesSeveralDocuments",
       (select coalesce(json_agg(json_build_object('handler', handler, 'isTimer', not_before > now() is true)), '[]')
        from ${fn.jobs_of}(found.id)) as jobs
     from (
       select id, type, ${IS_JOIN_EVENT} as is_join_event, erased_by is null as has_body, erased_by, erased_for_text = ${MARK} as has_mark
       from webhook_inbox.events where id = any ($1)
       union all
       select id, null, false, body is not null, null, null from webhook_inbox.held where id = any ($1)) found`,
    [ids, ...formsOf(sql, mark)],
  );
  return rows;
}

/** The held conflicts that these events' jobs emitted, each with the type that it was emitted as. */
export async function readEmittedHeld(
  sql: Sql,
  ids: string[],
): Promise<{ id: string; parentId: string; type: string }[]> {
  const { rows } = await sql.query(
    `select id, parent_id as "parentId", (select type from webhook_inbox.events where id = h.original_id)
     from webhook_inbox.held h where parent_id = any ($1) and body is not null`,
    [ids],
  );
  return rows;
}

/** Returns the ids of the held deliveries that had a body. */
export async function eraseHeld(sql: Sql, ids: string[]): Promise<string[]> {
  const { rows } = await sql.query(
    `update webhook_inbox.held set body = null, issues = null, headers = null
     where id = any ($1) and body is not null returning id`,
    [ids],
  );
  return rows.map((row) => row.id);
}

/**
 * Removes the bodies and headers of these events, and gives `mark` to those in `withText`. Returns the ids of their held copies.
 * End the events' jobs first, so that no job can write the text again.
 */
export async function eraseEvents(
  sql: Sql,
  ids: string[],
  withText: string[],
  mark: number | undefined,
): Promise<string[]> {
  // This also covers an event that retention erased, because only an operator's erasure keeps reworded copies out.
  // The dedupe key of an emitted event is made from a payload, so only its hash may stay.
  const { rows } = await sql.query(
    `update webhook_inbox.events
     set body = null, headers = null, erased_by = 'operator', dedupe_key = case when source = 'app' then '' else dedupe_key end,
       erased_for_text = case when id = any ($4) then ${MARK} end
     where id = any ($1) and erased_by is distinct from 'operator' returning source, ${HASH}`,
    [ids, ...formsOf(sql, mark), withText],
  );
  return readHeldCopies(
    sql,
    ids,
    rows.filter(({ source, hash }) => source !== 'app' && hash),
  );
}

interface BodyHash {
  source: string;
  hash: string;
  isKeyed: boolean;
}

/** SQL: the rest of a `BodyHash`. A held delivery's hash starts with the hash of its body. */
const HASH = `encode(substring(body_hash for 32), 'hex') as hash, encrypted_with is not null as "isKeyed"`;

/** The held deliveries that conflict with these events, or that have one of these bodies. */
async function readHeldCopies(sql: Sql, eventIds: string[], bodies: BodyHash[]): Promise<string[]> {
  const { keyring } = sql;
  const keyed = ({ hash, isKeyed }: BodyHash) => (isKeyed || !keyring.hashingKey ? hash : keyring.keyedHash(hash));
  const wanted = bodies.flatMap((body) => [...new Set([body.hash, keyed(body)])].map((hash) => ({ ...body, hash })));
  const { rows } = await sql.query(
    `select id from webhook_inbox.held where original_id = any ($1) and parent_id is null
     union select h.id from json_to_recordset($2) as e (source text, hash text) join webhook_inbox.held h on h.source = e.source
       and h.body_hash >= decode(e.hash, 'hex') and h.body_hash < decode(e.hash || repeat('ff', 48), 'hex')`,
    [eventIds, JSON.stringify(wanted)],
  );
  if (bodies.some(({ isKeyed }) => isKeyed)) {
    // A keyed hash cannot be turned back. So the deliveries that were held before encryption are compared here.
    const hashes = new Set(wanted.map(({ source, hash }) => `${source}:${hash}`));
    const plain = await sql.query(
      `select id, source, ${HASH} from webhook_inbox.held where body is not null and encrypted_with is null`,
    );
    rows.push(...plain.rows.filter((row) => hashes.has(`${row.source}:${keyed(row)}`)));
  }
  return [...new Set(rows.map((row) => row.id))];
}

export async function eraseMessages(sql: Sql, eventIds: string[]): Promise<void> {
  await sql.query(
    'update webhook_inbox.attempts set message = null where message is not null and event_id = any ($1)',
    [eventIds],
  );
}

/** Counts the events that have an unfinished or dead job, and whose parent's body was removed by retention. */
export async function countOrphaned(sql: Sql): Promise<number> {
  const { rows } = await sql.query(
    `select count(*)::int from (select distinct event_id from webhook_inbox.jobs where starts_with(type, 'app:')) j
     where (select erased_by from webhook_inbox.events
            where id = (select parent_id from webhook_inbox.events where id = j.event_id and erased_by is null)) = 'retention'`,
  );
  return rows[0].count;
}

/** The jobs of these events that ended after `time`. `handler` is a stored name. */
export async function readJobsEndedAfter(
  sql: Sql,
  ids: string[],
  time: Date,
): Promise<{ id: string; handler: string }[]> {
  // Most handlers have no job of a given type, so the pairs that exist are found first.
  const { rows } = await sql.query(
    `with found as materialized (select id, type from webhook_inbox.events where id = any ($1)),
     pairs as materialized (
       select t.type, h.name from (select distinct type from found) t, webhook_inbox.handlers h
       where (select true from webhook_inbox.done_jobs where handler = h.name and type = t.type limit 1)
     )
     select id, name as handler from found join pairs using (type)
     where (select finished_at from webhook_inbox.done_jobs where handler = name and type = found.type and event_id = id) > $2`,
    [ids, time],
  );
  return rows;
}
