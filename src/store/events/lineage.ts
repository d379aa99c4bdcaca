// An event's descendants are the events that it caused, at any depth. A group's events descend from all of its members.
import type { Sql } from '../db/database.js';

const IDS_PER_READ = 1_000;
// A timer that sets itself again makes a long, narrow chain, and one statement for each link would take minutes.
// So a statement reads further generations while they are narrow.
const READ_AHEAD = { generations: 100, width: 100 };

interface Link {
  id: string;
  parentId: string;
  /** The same statement has read this event's children. */
  isRead: boolean;
}

async function readLinks(sql: Sql, ids: string[], childrenPerEvent: number | undefined): Promise<Link[]> {
  // `= any` and the order keep the lookup on the index of parents, even where one event has most of the children.
  // Many members lead to the same event of a group, so the statement never reads ahead from such an event.
  const { rows } = await sql.query<Link>(
    `with recursive found (id, parent_id, generation, is_read) as (
       select id, null::bigint, 0, true from unnest($1::bigint[]) id
       union all
       select child.id, found.id, generation + 1,
         not child.of_group and generation < $3 and count(*) over () <= $4 and child.id <> all ($1)
       from found, lateral (
         (select id, false as of_group from webhook_inbox.events where parent_id = any (array[found.id]) order by parent_id limit $2)
         union all
         select a.event_id, true from (select group_key from webhook_inbox.group_members where event_id = found.id offset 0) m,
           lateral (select event_id from webhook_inbox.group_announcements where group_key = m.group_key offset 0) a
       ) child
       where is_read
     )
     select id, parent_id as "parentId", is_read as "isRead" from found where generation > 0`,
    [ids, childrenPerEvent, READ_AHEAD.generations, READ_AHEAD.width],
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

/** The part of some events' families that has been walked. The work is linear in the size of that part. */
export class Lineage {
  /** The events that walks started from or went on to. */
  readonly reached = new Set<string>();
  readonly #children = new Map<string, string[]>();
  readonly #chosen = new Map<string, string[]>();

  /** Walks down from these events. It reads their children afresh, and does not go on to an event a second time. */
  async walk(sql: Sql, ids: string[], visitor: Visitor = {}): Promise<void> {
    for (const id of ids) this.reached.add(id);
    const unread = [...new Set(ids)];
    for (let done = 0; done < unread.length; ) {
      const ready = unread.slice(done, done + IDS_PER_READ);
      done += ready.length;
      await this.#read(sql, ready, visitor);
      for (const id of ready) {
        const children = this.#children.get(id) as string[];
        const chosen = visitor.choose?.(id, children) ?? children;
        this.#chosen.set(id, chosen);
        for (const child of chosen) {
          if (this.reached.has(child)) continue;
          this.reached.add(child);
          (this.#children.has(child) ? ready : unread).push(child);
        }
      }
    }
  }

  async #read(sql: Sql, ids: string[], { load, childrenPerEvent }: Visitor): Promise<void> {
    const links = await readLinks(sql, ids, childrenPerEvent);
    for (const id of ids) this.#children.set(id, []);
    for (const { id, isRead } of links) if (isRead) this.#children.set(id, []);
    for (const { id, parentId } of links) this.#children.get(parentId)?.push(id);
    await load?.([...new Set(links.map(({ id }) => id))]);
  }

  /** The walked descendants of these events, through events that `enters` accepts. Parents come before children. */
  below(ids: string[], enters: (id: string) => boolean): string[] {
    const found = new Set(ids);
    const starts = found.size;
    for (const id of found) for (const child of this.#chosen.get(id) ?? []) if (enters(child)) found.add(child);
    return [...found].slice(starts);
  }

  /** Gives each walked event its own labels and the labels of its walked descendants. Events with none are left out. */
  collect(labelsOf: (id: string) => string[]): Map<string, Set<string>> {
    const parents = new Map([...this.reached].map((id) => [id, [] as string[]]));
    for (const [id, children] of this.#chosen) for (const child of children) parents.get(child)?.push(id);
    const collected = new Map<string, Set<string>>();
    const rising = [...this.reached].flatMap((id) => labelsOf(id).map((label) => ({ id, label })));
    for (const { id, label } of rising) {
      const labels = collected.get(id) ?? new Set();
      if (labels.has(label)) continue;
      collected.set(id, labels.add(label));
      for (const parentId of parents.get(id) ?? []) rising.push({ id: parentId, label });
    }
    return collected;
  }
}
