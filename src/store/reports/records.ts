import type { Issue } from '../../sources/interpret.js';
import { type Query, splitStoredHeaders } from '../../sources/query.js';
import type { Headers } from '../../sources/signature.js';
import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import { decryptBody, decryptJson, orIfUnreadable, readableBody, showText } from '../encryption/columns.js';
import { IS_JOIN_EVENT, splitAppKey } from '../events/app-keys.js';
import { type JobState, PENDING, SHOWN_STATE } from '../jobs/states.js';
import { readHandlerRecords, SHOWN_NAME } from './handlers.js';
import { LAST_MESSAGE } from './messages.js';
import { OWN_WAIT, type Wait, waitOf } from './waits.js';

/**
 * Who removed a body. `schedule` and `unschedule` remove the body of the timer that they replace or call off. `lost_key`
 * stands for `encrypt --give-up`.
 */
export const ERASERS = ['retention', 'operator', 'schedule', 'unschedule', 'lost_key'] as const;

export interface EventRecord {
  id: string;
  source: string;
  type: string;
  dedupeKey: string;
  /** For an emitted event, the key that it was emitted with. For a join's own event, the join's id. */
  key: string | null;
  receivedAt: Date;
  size: number;
  erasedBy: (typeof ERASERS)[number] | null;
  /** The event whose job emitted it, or for an `inbox:` event, caused it. */
  parentId: string | null;
  /** For a timer, when its jobs are first due. */
  notBefore: Date | null;
}

/** The `key` that the user gave to `emit` or `schedule`. Other events have none. */
export const emittedKeyOf = (type: string, dedupeKey: string): string | null =>
  (type.startsWith('app:') && splitAppKey(dedupeKey).key) || null;

/** SQL: for a row of `events` that is a join's own event, the join's id. Its dedupe key has the group's key after the "#". */
const JOIN_ID = `case when ${IS_JOIN_EVENT} then (
  select group_id from webhook_inbox.groups where key = left(split_part(dedupe_key, '#', 2), 36)::uuid) end`;

const maybeStored = (stored: string | null) => stored && fromStored(stored);

export async function readEvents(sql: Sql, ids: string[]): Promise<EventRecord[]> {
  const { rows } = await sql.query<EventRecord>(
    `select id, source, type, dedupe_key as "dedupeKey", webhook_inbox.time_of(id) as "receivedAt", size, erased_by as "erasedBy",
       parent_id as "parentId", not_before as "notBefore", ${JOIN_ID} as key
     from webhook_inbox.events where id = any ($1) order by id desc`,
    [ids],
  );
  return rows.map((row) => {
    const dedupeKey = fromStored(row.dedupeKey);
    return {
      ...row,
      type: fromStored(row.type),
      dedupeKey,
      key: maybeStored(row.key) ?? emittedKeyOf(row.type, dedupeKey),
    };
  });
}

export interface JobRecord {
  eventId: string;
  /** The `key` of its event. */
  eventKey: string | null;
  handler: string;
  type: string;
  state: JobState;
  attempts: number;
  replayable: boolean;
  /** Its event has no body any more. */
  erased: boolean;
  /** When a pending job may next run. */
  dueAt: Date | null;
  /** Null for a pending job that only waits for its turn. */
  wait: Wait | null;
  finishedAt: Date | null;
  error: string | null;
  message: string | null;
}

export async function readJobs(sql: Sql, eventIds: string[]): Promise<JobRecord[]> {
  const { rows } = await sql.query<JobRecord & { dedupeKey: string | null }>(
    `select j.event_id as "eventId", ${SHOWN_NAME} as handler, j.type, ${SHOWN_STATE} as state, j.attempts, h.replayable, false as erased,
       case when j.state in ${PENDING} then j.due_at end as "dueAt", case when j.state = 'dead' then j.due_at end as "finishedAt",
       j.error, case when j.error is not null then ${LAST_MESSAGE} end as message, case when j.state in ${PENDING} then ${OWN_WAIT} end as wait,
       (select dedupe_key from webhook_inbox.events where id = j.event_id) as "dedupeKey",
       case when starts_with(j.type, 'app:') then (select ${JOIN_ID} from webhook_inbox.events where id = j.event_id) end as "eventKey"
     from webhook_inbox.jobs j join webhook_inbox.handlers h on h.name = j.handler where j.event_id = any ($1)
     union all
     select e.id, ${SHOWN_NAME}, e.type, coalesce(j.ended_as, 'done'), j.attempts, h.replayable, e.erased_by is not null, null, j.finished_at,
       j.last_error, case when j.last_error is not null then ${LAST_MESSAGE} end, null, e.dedupe_key, ${JOIN_ID}
     from webhook_inbox.events e, webhook_inbox.handlers h, lateral (
       select * from webhook_inbox.done_jobs where handler = h.name and type = e.type and event_id = e.id limit 1) j
     where e.id = any ($1)
     order by 1 desc, 2`,
    [eventIds],
  );
  const handlers = rows.some(({ wait }) => wait) ? await readHandlerRecords(sql) : [];
  return rows.map(({ dedupeKey, ...row }) => ({
    ...row,
    eventKey: maybeStored(row.eventKey) ?? emittedKeyOf(row.type, fromStored(dedupeKey ?? '')),
    wait:
      row.wait &&
      waitOf(
        row.wait,
        handlers.find(({ name }) => name === row.handler),
      ),
    type: fromStored(row.type),
    error: maybeStored(row.error),
    message: row.message && showText(sql.keyring, 'message', row.message, row.eventId),
  }));
}

export interface AttemptRecord {
  handler: string;
  attempt: number;
  outcome: string;
  finishedAt: Date;
  durationMs: number | null;
  error: string | null;
  message: string | null;
  frames: string[];
  /** The last JSON lines that a failed attempt wrote to `ctx.log`. */
  log: string | null;
}

export async function readAttempts(sql: Sql, eventId: string): Promise<AttemptRecord[]> {
  const { rows } = await sql.query<AttemptRecord>(
    `select ${SHOWN_NAME} as handler, attempt, outcome, finished_at as "finishedAt", duration_ms as "durationMs", error, message,
       coalesce(frames, '{}') as frames, log
     from webhook_inbox.attempts join webhook_inbox.handlers h on h.name = handler where event_id = $1
     union all
     select ${SHOWN_NAME}, attempts, 'done', finished_at, duration_ms, null, null, '{}', null from webhook_inbox.handlers h, lateral (
       select * from webhook_inbox.done_jobs where handler = h.name and event_id = $1 and ended_as is null
         and type = (select type from webhook_inbox.events where id = $1) limit 1) d
     order by 4`,
    [eventId],
  );
  return rows.map((row) => ({
    ...row,
    error: maybeStored(row.error),
    message: row.message && showText(sql.keyring, 'message', row.message, eventId),
    frames: row.frames.map(fromStored),
    log: row.log && showText(sql.keyring, 'log', row.log, eventId),
  }));
}

/** Headers that cannot be decrypted are left out. Their body has the same key, and a read of it reports the fault. */
const showHeaders = ({ keyring }: Sql, stored: Headers | string, id: string) =>
  splitStoredHeaders(
    orIfUnreadable(
      () => decryptJson(keyring, 'headers', stored, id),
      () => ({}),
    ),
  );

export interface HeldRecord {
  id: string;
  source: string;
  reason: 'invalid' | 'conflict';
  state: 'held' | 'dismissed' | 'released' | 'erased';
  receivedAt: Date;
  size: number;
  issues: Issue[];
  headers: Headers;
  query: Query;
  originalId: string | null;
  /** For an emitted conflict, the key that it was emitted with. */
  key: string | null;
  releasedAs: string | null;
  /** The event whose job emitted it. */
  parentId: string | null;
  /** When it was dismissed, or found to be a conflict. */
  changedAt: Date | null;
}

export async function readHeld(sql: Sql, ids: string[]): Promise<HeldRecord[]> {
  const { rows } = await sql.query(
    `select id, source, reason,
       case when released_as is not null then 'released' when body is null then 'erased'
         when dismissed_at is not null then 'dismissed' else 'held' end as state,
       webhook_inbox.time_of(id) as "receivedAt", size, coalesce(issues, '[]') as issues, coalesce(headers, '{}') as headers,
       original_id as "originalId", released_as as "releasedAs", parent_id as "parentId",
       greatest(dismissed_at, conflict_at) as "changedAt"
     from webhook_inbox.held where id = any ($1) order by id desc`,
    [ids],
  );
  const originalIds = rows.flatMap(({ source, originalId }) => (source === 'app' && originalId) || []);
  const originals = originalIds.length > 0 ? await readEvents(sql, originalIds) : [];
  const keys = new Map(originals.map(({ id, key }) => [id, key]));
  return rows.map((row) => ({
    ...row,
    issues: orIfUnreadable(
      () => decryptJson<Issue[]>(sql.keyring, 'issues', row.issues, row.id),
      ({ message }) => [{ path: '', message }],
    ),
    ...showHeaders(sql, row.headers, row.id),
    key: keys.get(row.originalId) ?? null,
  }));
}

export interface EventLinks {
  headers: Headers;
  query: Query;
  /** Held deliveries with this event's key and other bytes. */
  conflictIds: string[];
  /** The first of the events that its jobs emitted. */
  childIds: string[];
  childCount: number;
}

// A join's own event has the latest part as its parent, but no job of that part emitted it.
const IS_EMITTED = `source = 'app' and not ${IS_JOIN_EVENT}`;

export async function readEventLinks(sql: Sql, eventId: string): Promise<EventLinks> {
  const { rows } = await sql.query(
    `select coalesce(headers, '{}') as headers,
       array(select id from webhook_inbox.held where original_id = $1 and body is not null and dismissed_at is null
             order by id desc limit 20)::text[] as "conflictIds",
       array(select id from webhook_inbox.events where parent_id = $1 and ${IS_EMITTED} order by id + 0 limit 20)::text[] as "childIds",
       (select count(*) from webhook_inbox.events where parent_id = $1 and ${IS_EMITTED})::int as "childCount"
     from webhook_inbox.events where id = $1`,
    [eventId],
  );
  return { ...rows[0], ...showHeaders(sql, rows[0].headers, eventId) };
}

/** The bytes of an event or a held delivery, which never share an id. Nothing if they are gone. */
export async function readBody(sql: Sql, id: string, maxBytes = 2 ** 30): Promise<Buffer | undefined> {
  const { rows } = await sql.query(
    `select id, encrypted_with, case when encrypted_with is null then substring(body for $2) else body end as body from (
       select id, encrypted_with, body from webhook_inbox.events where id = $1
       union all select id, encrypted_with, body from webhook_inbox.held where id = $1) stored`,
    [id, maxBytes],
  );
  return rows[0]?.body ? decryptBody(sql.keyring, rows[0]).subarray(0, maxBytes) : undefined;
}

export interface EventBody {
  id: string;
  source: string;
  /** The event's type without its source. */
  name: string;
  body: Buffer;
}

/** The stored bodies of these events, the smallest first, up to `maxBytes` in all. It leaves out unreadable bodies. */
export async function readBodies(sql: Sql, ids: string[], maxBytes: number): Promise<EventBody[]> {
  if (ids.length === 0) return [];
  const { rows } = await sql.query(
    `select id, source, type, body, encrypted_with from (
       select id, source, type, body, encrypted_with, sum(size) over (order by size, id) as bytes
       from webhook_inbox.events where id = any ($1) and body is not null) sized
     where bytes <= $2`,
    [ids, maxBytes],
  );
  return rows.flatMap((row) => {
    const { id, source, type } = row;
    const body = readableBody(sql.keyring, row);
    return body ? { id, source, body, name: fromStored(type).slice(source.length + 1) } : [];
  });
}
