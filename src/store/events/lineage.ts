// An event's descendants are the events that it caused, at any depth. A group's events descend from all of its members.
import type { Sql } from '../db/database.js';
import { IS_JOIN_EVENT } from './app-keys.js';

const IDS_PER_READ = 1_000;
// A timer that sets itself again makes a long, narrow chain, and one statement for each link would take minutes.
// So a statement reads further generations while they are narrow.
const READ_AHEAD = { generations: 100, width: 100 };

interface Link {
  /** An event's id, or the key of a group that the parent is a member of. */
  id: string;
  isGroup: boolean;
  parentId: string;
  /** The same statement has read this event's children. */
  isRead: boolean;
}

async function readLinks(sql: Sql, ids: string[], childrenPerEvent: number | undefined): Promise<Link[]> {
  // `= any` and the order keep the lookup on the index of parents, even where one event has most of the children.
  // A join's event also names a parent, but it is reached through its group.
  const { rows } = await sql.query<Link>(
    `with recursive found (id, group_key, parent_id, generation, is_read) as (
       select id, null::uuid, null::bigint, 0, true from unnest($1::bigint[]) id
       union all
       select child.id, child.group_key, found.id, generation + 1,
         child.id is not null and generation < $3 and count(*) over () <= $4 and child.id <> all ($1)
       from found, lateral (
         (select id, null::uuid as group_key from webhook_inbox.events
          where parent_id = any (array[found.id]) and not ${IS_JOIN_EVENT} order by parent_id limit $2)
         union all
         (select null, group_key from webhook_inbox.group_members where event_id = found.id offset 0)
       ) child
       where is_read
     )
     select coalesce(id::text, group_key::text) as id, id is null as "isGroup", parent_id as "parentId", is_read as "isRead"
     from found where generation > 0`,
    [ids, childrenPerEvent, READ_AHEAD.generations, READ_AHEAD.width],
  );
  return rows;
}

async function readGroupEvents(sql: Sql, keys: string[]): Promise<{ id: string; key: string }[]> {
  if (keys.length === 0) return [];
  const { rows } = await sql.query(
    `select event_id as id, key from unnest($1::uuid[]) key,
       lateral (select event_id from webhook_inbox.group_announcements where group_key = key offset 0) a
     where event_id is not null`,
    [keys],
  );
  return rows;
}

export interface Visitor {
  /** Is given the events that a statement found, before `choose` sees any of them. It may get an event again. */
  load?(ids: string[]): Promise<void>;
  /** Returns the children that the walk goes on to. By default it goes on to all of them. */
  choose?(parentId: string, childIds: string[]): string[];
  /** By default all children are read. */
  childrenPerEvent?: number;
}

/**
 * The part of some events' families that has been walked. The work is linear in the size of that part. For that, a group
 * is one node between its members and its events, and not a link from each member to each event.
 */
export class Lineage {
  /** The events that walks started from or went on to. */
  readonly reached = new Set<string>();
  readonly #children = new Map<string, string[]>();
  readonly #groupsOf = new Map<string, string[]>();
  /** What the walks went on to from each event, and from each group. */
  readonly #chosen = new Map<string, string[]>();

  /** Walks down from these events. It reads their children afresh, and does not go on to an event a second time. */
  async walk(sql: Sql, ids: string[], visitor: Visitor = {}): Promise<void> {
    for (const id of ids) this.reached.add(id);
    const unread = [...new Set(ids)];
    /** The events of each group that this walk has read. `choose` gets them once, with the first member's children. */
    const groupEvents = new Map<string, string[]>();
    const visitedGroups = new Set<string>();
    for (let done = 0; done < unread.length; ) {
      const ready = unread.slice(done, done + IDS_PER_READ);
      done += ready.length;
      await this.#read(sql, ready, groupEvents, visitor);
      for (const id of ready) {
        const own = this.#children.get(id) as string[];
        const groups = this.#groupsOf.get(id) ?? [];
        const newGroups = groups.filter((key) => !visitedGroups.has(key));
        const children = own.concat(...newGroups.map((key) => groupEvents.get(key) as string[]));
        const chosen = new Set(visitor.choose?.(id, children) ?? children);
        const isChosen = (child: string) => chosen.has(child);
        this.#chosen.set(id, [...own.filter(isChosen), ...groups]);
        for (const key of newGroups) {
          visitedGroups.add(key);
          this.#chosen.set(key, (groupEvents.get(key) as string[]).filter(isChosen));
        }
        for (const child of chosen) {
          if (this.reached.has(child)) continue;
          this.reached.add(child);
          (this.#children.has(child) ? ready : unread).push(child);
        }
      }
    }
  }

  async #read(
    sql: Sql,
    ids: string[],
    groupEvents: Map<string, string[]>,
    { load, childrenPerEvent }: Visitor,
  ): Promise<void> {
    const links = await readLinks(sql, ids, childrenPerEvent);
    for (const id of [...ids, ...links.filter(({ isRead }) => isRead).map((link) => link.id)]) {
      this.#children.set(id, []);
      this.#groupsOf.set(id, []);
    }
    for (const { id, isGroup, parentId } of links) (isGroup ? this.#groupsOf : this.#children).get(parentId)?.push(id);

    const newKeys = new Set(links.filter(({ id, isGroup }) => isGroup && !groupEvents.has(id)).map(({ id }) => id));
    for (const key of newKeys) groupEvents.set(key, []);
    const ofGroups = await readGroupEvents(sql, [...newKeys]);
    for (const { id, key } of ofGroups) groupEvents.get(key)?.push(id);
    await load?.([...new Set([...links.filter(({ isGroup }) => !isGroup), ...ofGroups].map(({ id }) => id))]);
  }

  /** The walked descendants of these events, through events that `enters` accepts. Parents come before children. */
  below(ids: string[], enters: (id: string) => boolean): string[] {
    const found = new Set(ids);
    const starts = found.size;
    const isGroup = (id: string) => !this.reached.has(id);
    for (const id of found)
      for (const child of this.#chosen.get(id) ?? []) if (isGroup(child) || enters(child)) found.add(child);
    return [...found].slice(starts).filter((id) => !isGroup(id));
  }

  /** Gives each walked event its own labels and the labels of its walked descendants. Events with none are left out. */
  collect(labelsOf: (id: string) => string[]): Map<string, Set<string>> {
    const parents = new Map([...this.#chosen.keys()].map((id) => [id, [] as string[]]));
    for (const [id, children] of this.#chosen) for (const child of children) parents.get(child)?.push(id);
    const collected = new Map<string, Set<string>>();
    const rising = [...this.reached].flatMap((id) => labelsOf(id).map((label) => ({ id, label })));
    for (const { id, label } of rising) {
      const labels = collected.get(id) ?? new Set();
      if (labels.has(label)) continue;
      collected.set(id, labels.add(label));
      for (const parentId of parents.get(id) ?? []) rising.push({ id: parentId, label });
    }
    return new Map([...collected].filter(([id]) => this.reached.has(id)));
  }
}
