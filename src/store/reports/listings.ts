import type { Sql } from '../db/database.js';

export const JOB_STATES = ['pending', 'running', 'done', 'dead', 'missed'] as const;
export type JobState = (typeof JOB_STATES)[number];

/** A place in a listing, which runs from new to old. Rows about no handler have ''. */
export interface Position {
  id: string;
  handler: string;
}

export interface Scope {
  types: string[];
  fromId: string;
  /** Rows come from after this place. */
  after: Position;
  source?: string | undefined;
  handler?: string | undefined;
  state?: JobState | undefined;
  error?: string | undefined;
}

const LIVE_STATES = {
  pending: ['ready', 'front', 'behind', 'suspect'],
  running: ['running'],
  dead: ['dead'],
  done: [],
  missed: [],
};

export async function storedTypes(
  sql: Sql,
  source: string | undefined,
  pattern: string | undefined,
): Promise<string[]> {
  const { rows } = await sql.query(
    `select type from webhook_inbox.event_types
     where ($1::text is null or starts_with(type, $1 || ':')) and ($2::text is null or type ~ $2)`,
    [source, pattern],
  );
  return rows.map((row) => row.type);
}

// Each query takes the newest rows of every type and merges them, so a rare type costs no more than a common one.
// `= any` and the order by type keep the planner on the index that starts with the type.

export async function findEvents(sql: Sql, { types, fromId, after }: Scope, limit: number): Promise<Position[]> {
  const { rows } = await sql.query(
    `select e.id, '' as handler from unnest($1::text[]) as t (type), lateral (
       select id from webhook_inbox.events where type = any (array[t.type]) and id >= $2 and id < $3
       order by type desc, id desc limit $4) e
     order by e.id desc limit $4`,
    [types, fromId, after.id, limit],
  );
  return rows;
}

async function findMissed(sql: Sql, { types, fromId, after, handler }: Scope, limit: number): Promise<Position[]> {
  const { rows } = await sql.query(
    `select e.id, $5 as handler from webhook_inbox.events e
     where e.erased_by is null and e.id >= $2 and e.id < $3
       and e.type = any (array(
         select t from unnest($1::text[]) t
         where exists (select from webhook_inbox.subscriptions where handler = $5 and t ~ pattern)))
       and not exists (select from webhook_inbox.jobs where event_id = e.id and handler = $5)
       and not exists (select from webhook_inbox.done_jobs where handler = $5 and type = e.type and event_id = e.id)
     order by e.id desc limit $4`,
    [types, fromId, after.id, limit, handler],
  );
  return rows;
}

export async function findJobs(sql: Sql, scope: Scope, limit: number): Promise<Position[]> {
  if (scope.state === 'missed') return findMissed(sql, scope, limit);
  const { types, fromId, after, handler, state, error } = scope;
  const { rows } = await sql.query(
    `select event_id as id, handler from (
       (select event_id, handler from webhook_inbox.jobs
        where event_id >= $2 and (event_id, handler) < ($3, $4) and type = any ($1) and ($6::text is null or handler = $6)
          and state = any ($7) and cardinality($7::webhook_inbox.job_state[]) > 0 and ($9::text is null or error = $9)
        order by event_id desc, handler desc limit $5)
       union all
       select d.event_id, h.name from webhook_inbox.handlers h, unnest($1::text[]) as t (type), lateral (
         select event_id from webhook_inbox.done_jobs
         where handler = h.name and type = t.type and event_id >= $2 and event_id <= $3 and (event_id < $3 or h.name < $4)
         order by event_id desc limit $5) d
       where $8 and ($6::text is null or h.name = $6)
     ) found order by event_id desc, handler desc limit $5`,
    [
      types,
      fromId,
      after.id,
      after.handler,
      limit,
      handler,
      state ? LIVE_STATES[state] : Object.values(LIVE_STATES).flat(),
      (state ?? 'done') === 'done' && error === undefined,
      error,
    ],
  );
  return rows;
}

export async function findHeld(sql: Sql, { source, fromId, after }: Scope, limit: number): Promise<Position[]> {
  const { rows } = await sql.query(
    `select id, '' as handler from webhook_inbox.held
     where body is not null and id >= $1 and id < $2 and ($3::text is null or source = $3) order by id desc limit $4`,
    [fromId, after.id, source, limit],
  );
  return rows;
}

/** The lowest id of the next `count` stored events, or the scope's own if there are fewer. */
export async function stretchFrom(sql: Sql, { fromId, after }: Scope, count: number): Promise<string> {
  const { rows } = await sql.query(
    'select id from webhook_inbox.events where erased_by is null and id >= $1 and id < $2 order by id desc offset $3 limit 1',
    [fromId, after.id, count - 1],
  );
  return rows[0]?.id ?? fromId;
}

/** Tests the bodies of as many of these events or held deliveries, in order, as make up `maxBytes`. */
export async function searchBodies(sql: Sql, ids: string[], needles: Buffer[], maxBytes: number): Promise<boolean[]> {
  const { rows } = await sql.query(
    `select exists (select from unnest($2::bytea[]) needle where position(needle in body) > 0) as found from (
       select n, body, sum(size) over (order by n) - size as bytes_before
       from unnest($1::bigint[]) with ordinality as wanted (id, n), lateral (
         select body, size from webhook_inbox.events where id = wanted.id
         union all select body, size from webhook_inbox.held where id = wanted.id limit 1) stored
     ) sized where bytes_before < $3 order by n`,
    [ids, needles, maxBytes],
  );
  return rows.map((row) => row.found);
}
