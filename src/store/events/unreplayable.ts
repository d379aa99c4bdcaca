// A second run of an event emits under new keys. So a handler that is not replayable could act twice at any depth.
import { fn } from '../../generated/sql.js';
import type { Sql } from '../db/database.js';
import { toStored } from '../db/text.js';
import { SHOWN_NAME } from '../reports/handlers.js';
import { Lineage } from './lineage.js';

export async function findUnreplayableSubscribers(sql: Sql, type: string): Promise<string[]> {
  const { rows } = await sql.query(
    `select distinct ${SHOWN_NAME} as name from webhook_inbox.handlers h join webhook_inbox.subscriptions on handler = h.name
     where not h.replayable and $1 ~ pattern order by 1`,
    [toStored(type)],
  );
  return rows.map((row) => row.name);
}

interface Guarded {
  storedName: string;
  name: string;
  takesEmitted: boolean;
}

async function readGuarded(sql: Sql): Promise<Guarded[]> {
  const { rows } = await sql.query(
    `select h.name as "storedName", ${SHOWN_NAME} as name, exists (
       select from webhook_inbox.subscriptions, unnest(types) type where handler = h.name and starts_with(type, 'app:')
     ) as "takesEmitted"
     from webhook_inbox.handlers h where not replayable`,
  );
  return rows;
}

/** Pairs each of these events with every event of the same delivery: the original, and its released conflicts. */
async function readVersions(sql: Sql, ids: string[]): Promise<{ id: string; versionId: string }[]> {
  const { rows } = await sql.query(
    `select wanted.id, version.id as "versionId" from unnest($1::bigint[]) as wanted (id),
       lateral (select coalesce(min(original_id), wanted.id) as id from webhook_inbox.held where released_as = wanted.id) original,
       lateral (select original.id union
                select released_as from webhook_inbox.held where original_id = original.id and released_as is not null) version`,
    [ids],
  );
  return rows;
}

/**
 * The jobs of these events that are not done, and their done jobs of `handlers`. A job that completed during this
 * transaction counts as not done, because the walk may have read its event's children before it emitted.
 */
async function readJobStates(sql: Sql, ids: string[], handlers: string[]) {
  const { rows } = await sql.query<{ id: string; handler: string; isDone: boolean }>(
    `select e.id, j.handler, j.is_done as "isDone" from webhook_inbox.events e, lateral (
       select handler, false as is_done from ${fn.jobs_of}(e.id)
       union all
       select h.name, d.is_done from webhook_inbox.handlers h, lateral (
         select ended_as is null and finished_at < now() as is_done from webhook_inbox.done_jobs where handler = h.name and type = e.type and event_id = e.id limit 1) d
       where not d.is_done or h.name = any ($2)) j
     where e.id = any ($1)`,
    [ids, handlers],
  );
  return rows;
}

/**
 * For each of these events, the handlers of `guarded` that it has led to, at any depth. A job that is not done may
 * still emit anything, so it counts as leading to every such handler of emitted events.
 */
async function collectOutcomes(sql: Sql, guarded: Guarded[], ids: string[]): Promise<Map<string, Set<string>>> {
  const storedNames = guarded.map(({ storedName }) => storedName);
  const own = new Map<string, string[]>();

  async function load(some: string[]): Promise<void> {
    for (const { id, handler, isDone } of await readJobStates(sql, some, storedNames)) {
      const found = guarded.filter(
        ({ storedName, takesEmitted }) => storedName === handler || (!isDone && takesEmitted),
      );
      own.set(id, [...(own.get(id) ?? []), ...found.map(({ name }) => name)]);
    }
  }

  const lineage = new Lineage();
  await load(ids);
  await lineage.walk(sql, ids, { load });
  return lineage.collect((id) => own.get(id) ?? []);
}

/**
 * For each event that is about to run, the handlers that are not replayable and that could act twice for its delivery.
 * With `keepsKeys`, the event runs under the idempotency keys that it had before. Its own emits are then duplicates, and
 * only the delivery's other events count.
 */
export async function findUnreplayableOutcomes(
  sql: Sql,
  ids: string[],
  { keepsKeys = false } = {},
): Promise<Map<string, Set<string>>> {
  const guarded = (await readGuarded(sql)).filter(({ takesEmitted }) => takesEmitted || !keepsKeys);
  const outcomes = new Map<string, Set<string>>();
  if (guarded.length === 0) return outcomes;
  const versions = (await readVersions(sql, ids)).filter(({ id, versionId }) => !keepsKeys || versionId !== id);
  const collected = await collectOutcomes(sql, guarded, [...new Set(versions.map(({ versionId }) => versionId))]);
  const aboutToRun = new Set(ids);
  const ofEmitted = guarded.filter(({ takesEmitted }) => takesEmitted).map(({ name }) => name);
  for (const { id, versionId } of versions) {
    // If two events of one delivery are both about to run, the older event may emit anything.
    const runsFirst = aboutToRun.has(versionId) && BigInt(versionId) < BigInt(id);
    const names = [...(collected.get(versionId) ?? []), ...(runsFirst ? ofEmitted : [])];
    if (names.length > 0) outcomes.set(id, new Set([...(outcomes.get(id) ?? []), ...names]));
  }
  return outcomes;
}
