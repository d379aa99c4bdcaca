import type { Sql } from '../db/database.js';
import { fromStored } from '../db/text.js';
import { SHOWN_STATE } from '../jobs/states.js';

/**
 * An event has the state of its most urgent job. `retrying` is a pending job that has failed, `withdrawn` is a timer that
 * was replaced or called off, and `none` is any other event without a job.
 */
export const EVENT_STATES = [
  'dead',
  'retrying',
  'pending',
  'running',
  'scheduled',
  'cancelled',
  'dismissed',
  'done',
  'withdrawn',
  'none',
] as const;
export type EventState = (typeof EVENT_STATES)[number];

export interface EventInState {
  id: string;
  type: string;
  state: EventState;
}

/** The most urgent come first, and then the oldest. */
export async function readEventStates(sql: Sql, ids: string[]): Promise<EventInState[]> {
  const { rows } = await sql.query<{ id: string; type: string; rank: number }>(
    `with found as materialized (select id, type, erased_by from webhook_inbox.events where id = any ($1)), states as (
       select id, type, case when erased_by in ('schedule', 'unschedule') then 'withdrawn' else 'none' end as state from found
       union all
       select event_id, type, case when state not in ('dead', 'running') and error is not null then 'retrying' else ${SHOWN_STATE} end
       from webhook_inbox.jobs j where event_id = any ($1)
       union all
       select event_id, t.type, coalesce(ended_as, 'done')
       from webhook_inbox.handlers h, (select type, array_agg(id) as ids, min(id), max(id) from found group by type) t, lateral (
         select event_id, ended_as from webhook_inbox.done_jobs
         where handler = h.name and type = t.type and event_id = any (t.ids) and exists (
           select from webhook_inbox.done_jobs where handler = h.name and type = t.type and event_id between t.min and t.max)
         offset 0) d
     )
     select id, type, min(array_position($2, state)) as rank from states group by id, type order by rank, id`,
    [ids, EVENT_STATES],
  );
  return rows.map(({ id, type, rank }) => ({
    id,
    type: fromStored(type),
    state: EVENT_STATES[rank - 1] as EventState,
  }));
}

/** What the jobs of these events emitted under a key that was taken, and that is still held. Oldest first. */
export async function readHeldEmits(sql: Sql, ids: string[]): Promise<string[]> {
  const { rows } = await sql.query(
    `select id from webhook_inbox.held where parent_id = any ($1) and body is not null and dismissed_at is null order by id + 0`,
    [ids],
  );
  return rows.map(({ id }) => id);
}
