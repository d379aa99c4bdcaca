import type { Sql } from '../db/database.js';
import { hasNoJob, JOB_STATES, type JobKey, type JobState, SHOWN_STATE } from '../jobs/states.js';
import { errorMayHold, LAST_MESSAGE, LAST_MESSAGE_HASH, MESSAGES_PER_READ, messageFilter } from './messages.js';

/** A place in a listing. With the handler '', it stands for all the rows of its id. */
export type Position = JobKey;

export interface Scope {
  types: string[];
  /** Otherwise rows run from new to old. */
  oldestFirst?: boolean | undefined;
  /** Rows come from after this place. */
  after: Position;
  /** The last id that rows may have, in their order. */
  fromId: string;
  /** Only rows of these events. */
  ids?: string[] | undefined;
  source?: string | undefined;
  /** Its stored name. */
  handler?: string | undefined;
  state?: JobState | undefined;
  /** Any of these, where no one `state` is given. */
  states?: readonly JobState[] | undefined;
  error?: string | undefined;
  /** A part of the last error or of its message, in any case. */
  message?: string | undefined;
  messageHash?: string | undefined;
  kind?: 'invalid' | 'conflict' | undefined;
  /** Leaves out the jobs and held deliveries that came to match only after this time. */
  seenAt?: Date | undefined;
  /** Only jobs that are not due yet. */
  dueLater?: boolean | undefined;
}

/** The scope's ids, both ends included, and the SQL for its direction. */
function walk({ oldestFirst, after, fromId }: Scope) {
  const skip = after.handler === '' ? 1n : 0n;
  return oldestFirst
    ? { low: String(BigInt(after.id) + skip), high: fromId, order: 'asc', beyond: '>' }
    : { low: fromId, high: String(BigInt(after.id) - skip), order: 'desc', beyond: '<' };
}

export async function storedTypes(sql: Sql, source?: string): Promise<string[]> {
  const { rows } = await sql.query(
    `select type from webhook_inbox.event_types where $1::text is null or starts_with(type, $1 || ':')`,
    [source],
  );
  return rows.map((row) => row.type);
}

/** The stored `inbox:` types that no handler subscribes to. */
export async function unhandledSystemTypes(sql: Sql): Promise<string[]> {
  const { rows } = await sql.query(
    `select type from webhook_inbox.event_types
     where starts_with(type, 'inbox:') and not exists (select from webhook_inbox.subscriptions where type ~ pattern)`,
  );
  return rows.map((row) => row.type);
}

// Each query takes the first rows of every type and merges them, so a rare type costs no more than a common one.
// `= any` and the order by type keep the planner on the index that starts with the type.

export async function findEvents(sql: Sql, scope: Scope, limit: number): Promise<Position[]> {
  const { low, high, order } = walk(scope);
  const { rows } = await sql.query(
    `select e.id, '' as handler from unnest($1::text[]) as t (type), lateral (
       select id from webhook_inbox.events where type = any (array[t.type]) and id between $2 and $3
         and ($5::bigint[] is null or id = any ($5))
       order by type ${order}, id ${order} limit $4) e
     order by e.id ${order} limit $4`,
    [scope.types, low, high, limit, scope.ids],
  );
  return rows;
}

async function findMissed(sql: Sql, scope: Scope, limit: number): Promise<Position[]> {
  const { low, high, order } = walk({ ...scope, after: { id: scope.after.id, handler: '' } });
  const { rows } = await sql.query(
    `select e.id, $5 as handler from webhook_inbox.events e
     where e.erased_by is null and e.id between $2 and $3 and ($6::bigint[] is null or e.id = any ($6))
       and e.type = any (array(
         select t from unnest($1::text[]) t
         where exists (select from webhook_inbox.subscriptions where handler = $5 and t ~ pattern)))
       and ${hasNoJob('$5')}
     order by e.id ${order} limit $4`,
    [scope.types, low, high, limit, scope.handler, scope.ids],
  );
  return rows;
}

/** SQL: the state that users see for the job `j`. A timer that came due after `seenAt` is still scheduled. */
const STATE_WHEN_SEEN = `case when j.state <> 'dead' and j.not_before > $12::timestamptz then 'scheduled' else ${SHOWN_STATE} end`;

/** SQL: leaves out a job `j` that may match only because one of its attempts began or ended after `seenAt`. */
function unchangedByAttempts({ seenAt, state, dueLater, error, message, messageHash }: Scope): string {
  const noAttempt = (condition: string) => `and (select true from webhook_inbox.attempts a
    where a.event_id = j.event_id and a.handler = j.handler and a.finished_at > $12 and ${condition} limit 1) is null`;
  if (!seenAt) return '';
  if (state === 'running') return `${noAttempt('true')} and (claimed_at > $12) is not true`;
  if (dueLater || error || message || messageHash) return noAttempt('true');
  // A job that was claimed after `seenAt` was pending then too.
  if (state === 'pending') return noAttempt('(a.claimed_at > $12) is not true');
  return '';
}

export async function findJobs(sql: Sql, scope: Scope, limit: number): Promise<Position[]> {
  if (scope.state === 'missed') return findMissed(sql, scope, limit);
  const matches = messageFilter(sql, scope.message);
  const found: Position[] = [];
  for (let { after } = scope, wanted = limit; found.length < limit; wanted = Math.max(limit, MESSAGES_PER_READ)) {
    const candidates = await findCandidates(sql, { ...scope, after }, wanted);
    for (const { id, handler, error, message } of candidates) {
      after = { id, handler };
      if (matches(id, error, message)) found.push(after);
    }
    if (candidates.length < wanted) break;
  }
  return found.slice(0, limit);
}

/** With `scope.message`, it also finds each job whose message is encrypted, and returns that message. */
async function findCandidates(sql: Sql, scope: Scope, limit: number) {
  const { low, high, order, beyond } = walk(scope);
  const { types, after, handler, error, message, messageHash, seenAt, dueLater } = scope;
  const states = scope.state ? [scope.state] : (scope.states ?? JOB_STATES);
  const anyOf = (...wanted: JobState[]) => wanted.some((state) => states.includes(state));
  const matching = (
    errorColumn: string,
    hash: string,
  ) => `j.event_id between $2 and $3 and (j.event_id <> $4 or j.handler ${beyond} $5)
    and ($17::bigint[] is null or j.event_id = any ($17))
    and ($9::text is null or ${errorColumn} = $9)
    and ($10::text is null or ${errorColumn} is not null and ${errorMayHold(errorColumn, LAST_MESSAGE, '$10')})
    and ($11::uuid is null or ${errorColumn} is not null and ${hash} = $11)`;
  const { rows } = await sql.query<Position & { error: string; message: string | null }>(
    `select event_id as id, handler, error, case when $10::text is not null then ${LAST_MESSAGE} end as message from (
       (select event_id, handler, error from webhook_inbox.jobs j
        where $14 and type = any ($1) and ($7::text is null or handler = $7) and ${STATE_WHEN_SEEN} = any ($8)
          and ${matching('error', scope.state === 'dead' ? 'message_hash' : LAST_MESSAGE_HASH)} and (state <> 'dead' or due_at <= $12) and (not $13 or due_at > now())
          and (requeued_at > $12) is not true ${unchangedByAttempts(scope)}
        order by event_id ${order}, handler ${order} limit $6)
       union all
       select d.event_id, h.name, last_error from webhook_inbox.handlers h, unnest($1::text[]) as t (type), lateral (
         select event_id, last_error from webhook_inbox.done_jobs j
         where handler = h.name and type = t.type and ($16 or ended_as is not null) and coalesce(ended_as, 'done') = any ($8)
           and ${matching('last_error', LAST_MESSAGE_HASH)} and finished_at <= $12
         order by event_id ${order} limit $6) d
       where $15 and ($7::text is null or h.name = $7)
     ) j order by event_id ${order}, handler ${order} limit $6`,
    [
      ...[types, low, high, after.id, after.handler, limit, handler, states, error, message, messageHash],
      seenAt ?? 'infinity',
      dueLater ?? false,
      anyOf('scheduled', 'pending', 'running', 'dead'),
      anyOf('done', 'cancelled', 'dismissed'),
      anyOf('done') && !(error || message || messageHash),
      scope.ids,
    ],
  );
  return rows;
}

/** Finds held deliveries that still have their body. Dismissed deliveries are found only when the scope names that state. */
export async function findHeld(sql: Sql, scope: Scope, limit: number): Promise<Position[]> {
  const { low, high, order } = walk(scope);
  const { source, kind, state, states, seenAt } = scope;
  const { rows } = await sql.query(
    `select id, '' as handler from webhook_inbox.held
     where body is not null and id between $1 and $2 and ($3::text is null or source = $3) and ($5::text is null or reason = $5)
       and case when dismissed_at is null then $6::boolean else $7::boolean end
       and (greatest(dismissed_at, conflict_at) > $8) is not true
     order by id ${order} limit $4`,
    [
      low,
      high,
      source,
      limit,
      kind,
      state !== 'dismissed',
      state === 'dismissed' || Boolean(states?.includes('dismissed')),
      seenAt,
    ],
  );
  return rows;
}

/** The id at which the next `count` stored events end, or the scope's own end if there are fewer. */
export async function endOfStretch(sql: Sql, scope: Scope, count: number): Promise<string> {
  const { low, high, order } = walk({ ...scope, after: { id: scope.after.id, handler: '' } });
  const { rows } = await sql.query(
    `select id from webhook_inbox.events where erased_by is null and id between $1 and $2 order by id ${order} offset $3 limit 1`,
    [low, high, count - 1],
  );
  return rows[0]?.id ?? scope.fromId;
}
