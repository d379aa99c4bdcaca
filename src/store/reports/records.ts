import type { Issue } from '../../sources/interpret.js';
import type { Headers } from '../../sources/signature.js';
import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import type { JobState } from './listings.js';

export interface EventRecord {
  id: string;
  source: string;
  type: string;
  dedupeKey: string;
  receivedAt: Date;
  size: number;
  erasedBy: 'retention' | 'operator' | null;
}

export async function readEvents(sql: Sql, ids: string[]): Promise<EventRecord[]> {
  const { rows } = await sql.query<EventRecord>(
    `select id, source, type, dedupe_key as "dedupeKey", webhook_inbox.time_of(id) as "receivedAt", size, erased_by as "erasedBy"
     from webhook_inbox.events where id = any ($1) order by id desc`,
    [ids],
  );
  return rows.map((row) => ({ ...row, type: fromStored(row.type), dedupeKey: fromStored(row.dedupeKey) }));
}

export interface JobRecord {
  eventId: string;
  handler: string;
  type: string;
  state: JobState;
  attempts: number;
  replayable: boolean;
  /** When a pending job may next run. */
  dueAt: Date | null;
  finishedAt: Date | null;
  error: string | null;
  message: string | null;
}

const maybeStored = (stored: string | null) => stored && fromStored(stored);

export async function readJobs(sql: Sql, eventIds: string[]): Promise<JobRecord[]> {
  const { rows } = await sql.query<JobRecord>(
    `select j.event_id as "eventId", j.handler, j.type,
       case when j.state in ('running', 'dead') then j.state::text else 'pending' end as state, j.attempts, h.replayable,
       case when j.state not in ('running', 'dead') then j.due_at end as "dueAt",
       case when j.state = 'dead' then j.due_at end as "finishedAt", j.error,
       (select message from webhook_inbox.attempts a where a.event_id = j.event_id and a.handler = j.handler and j.error is not null
        order by position desc limit 1) as message
     from webhook_inbox.jobs j join webhook_inbox.handlers h on h.name = j.handler where j.event_id = any ($1)
     union all
     select e.id, h.name, e.type, 'done', d.attempts, h.replayable, null, d.finished_at, null, null
     from webhook_inbox.events e, webhook_inbox.handlers h, lateral (
       select * from webhook_inbox.done_jobs where handler = h.name and type = e.type and event_id = e.id limit 1) d
     where e.id = any ($1)
     order by 1 desc, 2`,
    [eventIds],
  );
  return rows.map((row) => ({
    ...row,
    type: fromStored(row.type),
    error: maybeStored(row.error),
    message: maybeStored(row.message),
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
}

export async function readAttempts(sql: Sql, eventId: string): Promise<AttemptRecord[]> {
  const { rows } = await sql.query<AttemptRecord>(
    `select handler, attempt, outcome, finished_at as "finishedAt", duration_ms as "durationMs", error, message,
       coalesce(frames, '{}') as frames
     from webhook_inbox.attempts where event_id = $1
     union all
     select handler, attempts, 'done', finished_at, duration_ms, null, null, '{}' from webhook_inbox.done_jobs
     where event_id = $1 and type = (select type from webhook_inbox.events where id = $1)
       and handler = any (array(select name from webhook_inbox.handlers))
     order by 4`,
    [eventId],
  );
  return rows.map((row) => ({
    ...row,
    error: maybeStored(row.error),
    message: maybeStored(row.message),
    frames: row.frames.map(fromStored),
  }));
}

export interface HeldRecord {
  id: string;
  source: string;
  reason: 'invalid' | 'conflict';
  state: 'held' | 'released' | 'erased';
  receivedAt: Date;
  size: number;
  issues: Issue[];
  headers: Headers;
  originalId: string | null;
  releasedAs: string | null;
}

export async function readHeld(sql: Sql, ids: string[]): Promise<HeldRecord[]> {
  const { rows } = await sql.query(
    `select id, source, reason,
       case when body is not null then 'held' when released_as is not null then 'released' else 'erased' end as state,
       webhook_inbox.time_of(id) as "receivedAt", size, coalesce(issues, '[]') as issues, coalesce(headers, '{}') as headers,
       original_id as "originalId", released_as as "releasedAs"
     from webhook_inbox.held where id = any ($1) order by id desc`,
    [ids],
  );
  return rows;
}

export async function readConflictIds(sql: Sql, eventId: string): Promise<string[]> {
  const { rows } = await sql.query(
    'select id from webhook_inbox.held where original_id = $1 and body is not null order by id desc limit 20',
    [eventId],
  );
  return rows.map((row) => row.id);
}

/** The bytes of an event or a held delivery, which never share an id. Nothing if they are gone. */
export async function readBody(sql: Sql, id: string, maxBytes = 2 ** 30): Promise<Buffer | undefined> {
  const { rows } = await sql.query(
    `select substring(body for $2) as body from webhook_inbox.events where id = $1
     union all select substring(body for $2) from webhook_inbox.held where id = $1`,
    [id, maxBytes],
  );
  return rows[0]?.body ?? undefined;
}
