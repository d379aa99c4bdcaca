// A receiver that starts before any handler exists stores events with no jobs. The first workers make them.
import type { Sql } from '../db/database.js';
import type { Subscriber } from './queue.js';
import { replayMissed } from './replay.js';

// The workers of one deploy may have different handlers, and do not start at the same moment.
const FIRST_DEPLOY = `interval '1 minute'`;
const EVENTS_PER_STEP = 2_000;

export async function awaitFirstWorkers(sql: Sql): Promise<void> {
  await sql.query(
    `insert into webhook_inbox.awaiting_handlers (from_id)
     select webhook_inbox.id_at(now()) where not exists (select from webhook_inbox.handlers) on conflict do nothing`,
  );
}

/** Counts these handlers among the first, if it is not too late. Returns the first, and the id that their events start at. */
export async function joinFirstWorkers(
  sql: Sql,
  handlers: string[],
): Promise<{ handlers: string[]; fromId: string } | undefined> {
  const { rows } = await sql.query(
    `update webhook_inbox.awaiting_handlers set first_worker_at = coalesce(first_worker_at, now()),
       handlers = case when first_worker_at < now() - ${FIRST_DEPLOY} then handlers else handlers || $1::text[] end
     returning handlers, from_id as "fromId"`,
    [handlers],
  );
  return rows[0];
}

/** Makes the missing jobs of the next events from `fromId` on. Returns the id to go on from, or nothing at the end. */
export async function makeFirstJobs(sql: Sql, handlers: Subscriber[], fromId: string): Promise<string | undefined> {
  const { rows } = await sql.query<{ id: string; type: string }>(
    'select id, type from webhook_inbox.events where id >= $1 order by id limit $2',
    [fromId, EVENTS_PER_STEP],
  );
  for (const { id: handler, pattern } of handlers) {
    const types = new RegExp(pattern);
    await replayMissed(
      sql,
      rows.filter(({ type }) => types.test(type)).map(({ id }) => ({ id, handler })),
    );
  }
  return rows[EVENTS_PER_STEP - 1]?.id;
}

/** Takes these handlers off the list once no commit from before their start can be left. Returns whether all is done. */
export async function leaveFirstWorkers(sql: Sql, handlers: string[]): Promise<boolean> {
  await sql.query(
    'update webhook_inbox.awaiting_handlers set handlers = array(select unnest(handlers) except select unnest($1::text[]))',
    [handlers],
  );
  const { rows } = await sql.query(
    `with ended as (
       delete from webhook_inbox.awaiting_handlers where handlers = '{}' and first_worker_at < now() - ${FIRST_DEPLOY}
     )
     select from webhook_inbox.awaiting_handlers`,
  );
  return rows.length === 0;
}
