import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { deleteJobs, readOpenJobs } from '../jobs/cancel.js';
import { withBodies } from '../jobs/replay.js';
import { SHOWN_NAME } from '../reports/handlers.js';
import { eraseFromGroups } from './groups.js';

const EVENTS_PER_STATEMENT = 5_000;

export interface Family {
  id: string;
  /** Events with a body that came from it, at any depth. */
  emitted: number;
  /** The handlers that have an unfinished or dead job for it, or for one of those. */
  neededBy: string[];
}

export async function readFamilies(sql: Sql, ids: string[]): Promise<Family[]> {
  const { rows } = await sql.query(
    `with recursive family (root, id, kept) as (
       select id, id, false from unnest($1::bigint[]) id
       union all
       -- The handler of a group reads its parts, so what it emitted came from each of them.
       select part, a.event_id, false from unnest($1::bigint[]) part,
         lateral (select group_key from webhook_inbox.group_members where event_id = part offset 0) m,
         lateral (select event_id from webhook_inbox.group_announcements where group_key = m.group_key offset 0) a
       union all
       select root, child.id, child.erased_by is null from family,
         lateral (select id, erased_by from webhook_inbox.events where parent_id = family.id offset 0) child
     )
     select root as id, (count(distinct id) filter (where kept))::int as emitted,
       array_remove(array_agg(distinct ${SHOWN_NAME}), null) as "neededBy"
     from family left join lateral (
       -- An erasure ends the chase for its group.
       select handler from ${fn.jobs_of}(family.id) where type <> 'inbox:group.incomplete' offset 0) j on true
     left join webhook_inbox.handlers h on h.name = j.handler
     group by root order by root desc`,
    [ids],
  );
  return rows;
}

/** Returns the ids of those that had a body. */
export async function eraseHeld(sql: Sql, ids: string[]): Promise<string[]> {
  const { rows } = await sql.query(
    `update webhook_inbox.held set body = null, issues = null, headers = null
     where id = any ($1) and body is not null returning id`,
    [ids],
  );
  return rows.map((row) => row.id);
}

/** Returns the ids of the events that these ones' jobs emitted. */
async function eraseGeneration(sql: Sql, ids: string[]): Promise<string[]> {
  const readers = [...ids, ...(await eraseFromGroups(sql, ids))];
  // Before the rest, since it waits for a job that is committing, and stops any other from adding an event or a message later.
  await deleteJobs(sql, await readOpenJobs(sql, ids));
  // Also where retention came first, because only an operator's erasure keeps reworded copies out.
  // The key of an emitted event is made from a payload, so only its hash may stay.
  const copies = await sql.query(
    `with erased as (
       update webhook_inbox.events
       set body = null, headers = null, erased_by = 'operator', dedupe_key = case when source = 'app' then '' else dedupe_key end
       where id = any ($1) and erased_by is distinct from 'operator' returning source, body_hash
     )
     select id from webhook_inbox.held where original_id = any ($1) and parent_id is null or parent_id = any ($2)
     union select h.id from erased e join webhook_inbox.held h on h.source = e.source and e.source <> 'app'
       -- A held delivery's hash starts with that of its body.
       and h.body_hash >= e.body_hash and h.body_hash < e.body_hash || decode(repeat('ff', 48), 'hex')`,
    [ids, readers],
  );
  await eraseHeld(
    sql,
    copies.rows.map((row) => row.id),
  );
  // The handler of a group reads its parts, so its errors and its emits may quote them too.
  await sql.query(
    'update webhook_inbox.attempts set message = null where message is not null and event_id = any ($1)',
    [readers],
  );
  const { rows } = await sql.query('select id from webhook_inbox.events where parent_id = any ($1)', [readers]);
  return rows.map((row) => row.id);
}

/**
 * Removes the bodies, headers, held copies, error messages and unfinished jobs of these events, and of all that came
 * from them. Returns the ids of those that had a body.
 */
export async function eraseEvents(sql: Sql, ids: string[]): Promise<string[]> {
  const erased: string[] = [];
  const queue = [...ids];
  while (queue.length > 0) {
    const next = queue.splice(0, EVENTS_PER_STATEMENT);
    erased.push(...(await withBodies(sql, next)));
    for (const child of await eraseGeneration(sql, next)) queue.push(child);
  }
  return erased;
}
