import type { Sql } from '../../../../store/db/database.js';
import { MAX_ID } from '../../../../store/db/ids.js';
import { type Erasable, readEmittedHeld, readErasable, readJobsEndedAfter } from '../../../../store/events/erasure.js';
import { Lineage } from '../../../../store/events/lineage.js';
import type { TextSearch } from '../../../../store/reports/body-text.js';
import { filterBodies } from '../../../../store/reports/containing.js';

const IDS_PER_READ = 5_000;

export interface Member extends Erasable {
  hasText: boolean;
  /** The request's filter selects it. So it is erased and counted by the step that has it as a row, and by no other. */
  isSelected: boolean;
  /** The types of its held emits that hold the text. */
  heldTypesWithText?: Set<string>;
  /** The types of its children that the text tells apart. */
  splitTypes?: Set<string | null>;
  /** How many of its children are spared. */
  spared?: number;
}

export interface CascadeOptions {
  search: TextSearch | undefined;
  /** Stored with the events that held the text, so that a later step still knows them. */
  textMark: number | undefined;
  dryRun: boolean;
  withEmitted: boolean;
  force: boolean;
  /** Those of these events that the request's filter selects, apart from its text. */
  select(sql: Sql, ids: string[]): Promise<Set<string>>;
}

/**
 * The body of an `inbox:` event or of a join's event quotes no payload. But its jobs may have read a group's parts or
 * a dead job's event.
 */
export const isSystem = ({ type, isJoinEvent }: Erasable) => isJoinEvent || (type?.startsWith('inbox:') ?? false);

/** Erasing a part always cancels the jobs of this event, because its group no longer waits for the other parts. */
export const isGroupTimeout = ({ type }: Erasable) => type === 'inbox:group.incomplete';

/** Works out what goes together with the rows of one step of an erasure. It only reads. */
export class Cascade {
  /** What the filter selected for this step, newest first. */
  readonly rows = new Set<string>();
  /** How many rows of earlier steps had to be read again, to see whether they have unfinished jobs. */
  revisited = 0;
  readonly #members = new Map<string, Member>();
  readonly #lineage = new Lineage();
  /** The id of the oldest row so far. The listing has passed every newer event. */
  #pagedDownTo = MAX_ID;

  constructor(readonly options: CascadeOptions) {}

  get(id: string): Member {
    return this.#members.get(id) as Member;
  }

  async addRows(sql: Sql, ids: string[]): Promise<void> {
    const hasText = this.options.search !== undefined;
    for (const row of await readErasable(sql, ids, this.options.textMark))
      this.#members.set(row.id, { ...row, hasText, isSelected: true });
    for (const id of ids) this.rows.add(id);
    if (ids.length > 0) this.#pagedDownTo = BigInt(ids.at(-1) as string);
    await this.#loadHeldEmits(sql, ids);
    await this.walk(sql, ids);
  }

  /** Reads the children of these members afresh, and the descendants of any new children. */
  walk(sql: Sql, ids: string[]): Promise<void> {
    return this.#lineage.walk(sql, ids, {
      load: (found) => this.#load(sql, found),
      choose: (parentId, childIds) => this.#choose(this.get(parentId), childIds),
    });
  }

  async #load(sql: Sql, found: string[]): Promise<void> {
    const { search, select, dryRun, force } = this.options;
    const unknown = found.filter((id) => !this.#members.has(id));
    for (let start = 0; start < unknown.length; start += IDS_PER_READ) {
      const ids = unknown.slice(start, start + IDS_PER_READ);
      const withText = search && (await filterBodies(sql, ids, search));
      const selected = await select(sql, withText ? [...withText] : ids);
      for (const each of await readErasable(sql, ids, this.options.textMark)) {
        const isLeft = selected.has(each.id) && !each.erasedByOperator;
        // An event that committed after the listing passed it is no step's row, so it must go as a descendant.
        const isSelected = selected.has(each.id) && !(isLeft && !dryRun && BigInt(each.id) > this.#pagedDownTo);
        this.#members.set(each.id, { ...each, hasText: withText?.has(each.id) ?? false, isSelected });
        if (isLeft && !force) this.revisited++;
      }
      await this.#loadHeldEmits(sql, ids);
    }
  }

  /** The person's own row may have been held as a conflict. It tells the other rows apart just as an event does. */
  async #loadHeldEmits(sql: Sql, parentIds: string[]): Promise<void> {
    const { search } = this.options;
    const held = search ? await readEmittedHeld(sql, parentIds) : [];
    if (!search || held.length === 0) return;
    const withText = await filterBodies(
      sql,
      held.map(({ id }) => id),
      search,
    );
    for (const { parentId, type } of held.filter(({ id }) => withText.has(id))) {
      const parent = this.get(parentId);
      parent.heldTypesWithText = (parent.heldTypesWithText ?? new Set()).add(type);
    }
  }

  /** If some children of one type hold the text, the other children of that type are somebody else's, and are spared. */
  #choose(parent: Member, childIds: string[]): string[] {
    const { search, withEmitted, force } = this.options;
    const spares = search !== undefined && !withEmitted;
    const children = childIds.map((id) => this.get(id));
    const matches = (child: Member) => child.hasText || child.erasedForText;
    const typesWithText = children.filter((child) => !isSystem(child) && matches(child)).map(({ type }) => type);
    const splitTypes = new Set(spares ? [...typesWithText, ...(parent.heldTypesWithText ?? [])] : []);
    const isSpared = (child: Member) => splitTypes.has(child.type) && !matches(child);
    if (splitTypes.size > 0)
      Object.assign(parent, {
        splitTypes,
        spared: children.filter((child) => isSpared(child) && child.hasBody).length,
      });

    // An event is erased only after its descendants. So nothing is left to do below an erased row, or below an event
    // that was erased for its text.
    const isFinished = (child: Member) =>
      child.erasedByOperator && (child.isSelected || (spares && child.erasedForText));
    // Without force, an unfinished job below another row still keeps this row from being erased.
    const isOfInterest = (child: Member) => !isFinished(child) && !(force && child.isSelected);
    return children.filter((child) => !isSpared(child) && isOfInterest(child)).map(({ id }) => id);
  }

  /** The descendants that go with these members, without those in `known` and without other rows. */
  below(ids: string[], known?: ReadonlySet<string>): Member[] {
    return this.#lineage.below(ids, (id) => !this.get(id).isSelected && !known?.has(id)).map((id) => this.get(id));
  }

  /**
   * The rows that an unfinished or dead job needs, each with the stored names of those jobs' handlers. A job that ended
   * after `seenAt` counts too, because the preview left its row.
   */
  async neededRows(sql: Sql, seenAt: Date): Promise<Map<string, Set<string>>> {
    const ids = [...this.#lineage.reached];
    const own = new Map(ids.map((id) => [id, this.get(id).jobs.map(({ handler }) => handler)]));
    for (let start = 0; start < ids.length; start += IDS_PER_READ) {
      const ended = await readJobsEndedAfter(sql, ids.slice(start, start + IDS_PER_READ), seenAt);
      for (const { id, handler } of ended) own.get(id)?.push(handler);
    }
    const handlersOf = (counts: (member: Member) => boolean) =>
      this.#lineage.collect((id) => (counts(this.get(id)) && own.get(id)) || []);
    const [all, ofParts] = [handlersOf(() => true), handlersOf((member) => !isGroupTimeout(member))];
    const needed = new Map<string, Set<string>>();
    for (const id of this.rows) {
      const row = this.get(id);
      const handlers = (row.isPart ? ofParts : all).get(id);
      if (handlers) needed.set(id, handlers);
    }
    return needed;
  }
}
