// No index finds the events that lack a job. So a background pass remembers, for each handler, where they can be.
import { largest, smallest } from '../../runtime/bigints.js';
import type { Sql } from '../db/database.js';
import { MAX_ID } from '../db/ids.js';
import { findJobs, type Scope, storedTypes, stretchFrom, walk } from './listings.js';

export const EVENTS_PER_STRETCH = 10_000;

/** SQL: all that a handler subscribes to. */
const patternsOf = (handler: string) =>
  `array(select distinct pattern from webhook_inbox.subscriptions s where s.handler = ${handler} order by 1)`;

/** Among the events below `checkedTo`, only those from `firstId` to `lastId` can have been missed. */
interface Bounds {
  checkedTo: bigint;
  firstId: bigint | null;
  lastId: bigint | null;
}

async function readBounds(sql: Sql, handler: string, lock = ''): Promise<Bounds | undefined> {
  const { rows } = await sql.query(
    `select checked_to, first_id, last_id from webhook_inbox.missed_bounds
     where handler = $1 and patterns = ${patternsOf('$1')} ${lock}`,
    [handler],
  );
  if (rows.length === 0) return undefined;
  const { checked_to, first_id, last_id } = rows[0];
  return { checkedTo: BigInt(checked_to), firstId: first_id && BigInt(first_id), lastId: last_id && BigInt(last_id) };
}

function between(scope: Scope, low: bigint, high: bigint): Scope {
  const [after, fromId] = scope.oldestFirst ? [low - 1n, high] : [high + 1n, low];
  return { ...scope, after: { id: String(after), handler: '' }, fromId: String(fromId) };
}

const firstStretchOf = async (sql: Sql, scope: Scope): Promise<Scope> => ({
  ...scope,
  fromId: await stretchFrom(sql, scope, EVENTS_PER_STRETCH),
});

/** The next part of the scope in which its handler can have missed events, if any is left. */
export async function nextStretch(sql: Sql, scope: Scope): Promise<Scope | undefined> {
  const { checkedTo = 0n, firstId, lastId } = (await readBounds(sql, scope.handler as string)) ?? {};
  const open: [bigint, bigint][] = [[checkedTo, MAX_ID]];
  if (firstId && lastId) open[scope.oldestFirst ? 'unshift' : 'push']([firstId, lastId]);
  const left = walk({ ...scope, after: { id: scope.after.id, handler: '' } });
  for (const [from, to] of open) {
    const low = largest(from, BigInt(left.low));
    const high = smallest(to, BigInt(left.high));
    if (low <= high) return firstStretchOf(sql, between(scope, low, high));
  }
  return undefined;
}

/** For when a handler's jobs are deleted, which makes their events missed again. */
export async function dropMissedBounds(sql: Sql, handler: string): Promise<void> {
  await sql.query('delete from webhook_inbox.missed_bounds where handler = $1', [handler]);
}

/** Gives each handler bounds that go with what it subscribes to now. */
export async function resetStaleBounds(sql: Sql): Promise<void> {
  await sql.query(`delete from webhook_inbox.missed_bounds b where patterns <> ${patternsOf('b.handler')}`);
  await sql.query(
    `insert into webhook_inbox.missed_bounds (handler, patterns, checked_to)
     select handler, array_agg(distinct pattern order by pattern), 0 from webhook_inbox.subscriptions
     where handler not in (select handler from webhook_inbox.missed_bounds) group by handler order by handler
     on conflict do nothing`,
  );
}

export interface Horizon {
  /** Every event below this id has been committed. */
  committedTo: bigint;
  /** Intake gave the handler a job for each event that it subscribes to, from the first of these ids to the second. */
  subscribed: [from: bigint, to: bigint];
}

/** Reads one stretch of events, in the caller's transaction, to tighten a handler's bounds. Returns whether to go on. */
export async function tightenBounds(sql: Sql, handler: string, horizon: Horizon): Promise<boolean> {
  const bounds = await readBounds(sql, handler, 'for update skip locked');
  if (!bounds) return false;
  let { checkedTo, firstId, lastId } = bounds;

  /** The oldest and newest missed events of the stretch that starts at `low`, and the id after that stretch. */
  async function check(low: bigint, high: bigint) {
    const types = await storedTypes(sql, undefined, undefined);
    const all = { types, handler, state: 'missed' as const, after: { id: '', handler: '' }, fromId: '' };
    const stretch = await firstStretchOf(sql, between({ ...all, oldestFirst: true }, low, high));
    const [oldest] = await findJobs(sql, stretch, 1);
    const [newest] = oldest ? await findJobs(sql, between(all, low, BigInt(stretch.fromId)), 1) : [];
    const next = BigInt(stretch.fromId) + 1n;
    return { next, found: oldest && newest && ([BigInt(oldest.id), BigInt(newest.id)] as const) };
  }

  const [subscribedFrom, subscribedTo] = horizon.subscribed;
  const end = smallest(horizon.committedTo, subscribedFrom);
  let more = false;
  if (checkedTo < end) {
    const { next, found } = await check(checkedTo, end - 1n);
    if (found) [firstId, lastId] = [firstId ?? found[0], found[1]];
    [checkedTo, more] = [next, true];
  } else if (firstId && lastId) {
    // They may have been replayed or erased since.
    const { next, found } = await check(firstId, lastId);
    firstId = found?.[0] ?? next;
    if (firstId > lastId) [firstId, lastId] = [null, null];
    more = !found;
  }
  if (checkedTo >= subscribedFrom && checkedTo < subscribedTo) checkedTo = subscribedTo;

  if (checkedTo === bounds.checkedTo && firstId === bounds.firstId) return false;
  await sql.query(
    'update webhook_inbox.missed_bounds set checked_to = $2, first_id = $3, last_id = $4 where handler = $1',
    [handler, checkedTo, firstId, lastId],
  );
  return more;
}

export interface Sighting {
  /** Above the id of every event so far. */
  id: bigint;
  /** Transactions below the first have ended, and those from the second on have not begun to write. */
  xmin: bigint;
  xmax: bigint;
  lastEventId: bigint;
  /** `row` tells a subscription from one that replaced it. */
  subscriptions: { handler: string; pattern: string; row: string }[];
}

/** Nothing while there are so few events that a search reads them all in a moment. */
export async function readSighting(sql: Sql): Promise<Sighting | undefined> {
  const { rows } = await sql.query(
    `select webhook_inbox.id_at(clock_timestamp()) + 1000000 as id, (select max(id) from webhook_inbox.events) as last,
       pg_snapshot_xmin(pg_current_snapshot())::text as xmin, pg_snapshot_xmax(pg_current_snapshot())::text as xmax,
       (select coalesce(json_agg(s), '[]') from (
          select handler, pattern, (handler, process, pattern, started_at)::text as row from webhook_inbox.subscriptions) s) as subscriptions
     where (select true from webhook_inbox.events order by id offset $1 limit 1)`,
    [EVENTS_PER_STRETCH],
  );
  if (rows.length === 0) return undefined;
  const { id, last, xmin, xmax, subscriptions } = rows[0];
  return { id: BigInt(id), lastEventId: BigInt(last), xmin: BigInt(xmin), xmax: BigInt(xmax), subscriptions };
}
