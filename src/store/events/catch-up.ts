import type { SourceRegistry } from '../../sources/registry.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';

/** Catch-up puts its mark in the payload itself, so that the mark survives when the event is held or exported. */
export const isCaughtUp = (payload: unknown) => (payload as { caught_up?: unknown } | null)?.caught_up === true;

interface ParsedEvent {
  id: string;
  source: string;
  type: string | null;
  /** Undefined if the body is gone. */
  payload?: unknown;
}

/** Records the catch-up ids of events that were stored without them. */
export async function noteStoredEvents(sql: Sql, registry: SourceRegistry, events: ParsedEvent[]): Promise<void> {
  const rows = events.flatMap(({ id, source, type, payload }) => {
    const catchUp = registry.get(source)?.catchUp;
    if (!catchUp || type !== `${source}:${catchUp.event}`) return [];
    const catchUpId = payload === undefined ? undefined : catchUp.idOf(payload);
    return { id, catchUpId: catchUpId && toStored(catchUpId), caughtUp: isCaughtUp(payload) };
  });
  if (rows.length === 0) return;
  await sql.query(
    `with stored as materialized (
       select d.*, e.source, e.dedupe_key from json_to_recordset($1) as d (id bigint, "catchUpId" text, "caughtUp" boolean),
         lateral (select source, dedupe_key from webhook_inbox.events where id = d.id limit 1) e
     ), noted as (
       insert into webhook_inbox.catch_up_ids (hash, caught_up, dedupe_key)
       select webhook_inbox.hash_key(source || ':' || "catchUpId"), "caughtUp", dedupe_key from stored
       where "catchUpId" is not null order by 1 on conflict do nothing
     )
     insert into webhook_inbox.sources as s (name, catch_up_after)
     select source, webhook_inbox.time_of(max(id)) from stored where "catchUpId" is null group by source order by source
     on conflict (name) do update set catch_up_after = greatest(s.catch_up_after, excluded.catch_up_after)`,
    [JSON.stringify(rows)],
  );
}

export interface Reach {
  /** Whether the catch-up id of every stored event of the type has been recorded. */
  ready: boolean;
  /**
   * Before this time, bodies were removed before their ids were recorded. So nobody can tell which of those events
   * came.
   */
  after: Date | null;
}

export async function readReach(sql: Sql, source: string, type: string): Promise<Reach> {
  const { rows } = await sql.query(
    `select (select catch_up_after from webhook_inbox.sources where name = $1) as after,
       (select id from webhook_inbox.events where type = $2 and id < (
          select least(before_id, upgrade_id) from webhook_inbox.backfill where before_id is not null)
        order by type, id limit 1) is null
       and (select true from webhook_inbox.unindexed u
            where (select type from webhook_inbox.events where id = u.id) = $2 limit 1) is null as ready`,
    [source, toStored(type)],
  );
  return rows[0];
}

/** Returns the catch-up ids that belong to no event and to no held delivery. */
export async function findMissing(sql: Sql, source: string, ids: string[]): Promise<Set<string>> {
  const { rows } = await sql.query(
    `select n::int from unnest($2::text[]) with ordinality as wanted (id, n)
     where (select true from webhook_inbox.catch_up_ids where hash in (
       webhook_inbox.hash_key($1 || ':' || id), webhook_inbox.hash_key('held ' || $1 || ':' || id)) limit 1) is null`,
    [source, ids.map(toStored)],
  );
  return new Set(rows.map(({ n }) => ids[n - 1] as string));
}
