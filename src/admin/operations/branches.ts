// Adds descendants to a timeline. Below an event that covers several documents, it follows only the wanted document's branch.
import { describeStored } from '../../sources/interpret.js';
import type { SourceRegistry } from '../../sources/registry.js';
import type { Sql } from '../../store/db/database.js';
import { isFileName } from '../../store/db/fold.js';
import { Lineage } from '../../store/events/lineage.js';
import { splitRefs } from '../../store/events/refs.js';
import { readBodies } from '../../store/reports/records.js';
import { type Child, readChildren, readEventsOfGroups, readRuns } from '../../store/reports/relatives.js';
import { RunRows } from './run-rows.js';
import { MAX_DELIVERIES, type TimelineBuilder } from './timeline-builder.js';

const MAX_BYTES_READ = 32 * 2 ** 20;

/** What is known below an event that covers several documents. */
interface Fork {
  rows: RunRows;
  /** The documents of `rows` that the timeline is about. */
  wanted: Set<number>;
}

type Verdict = 'own' | 'shared' | 'other' | 'unknown';

function verdictOf(weights: Map<number, number>, wanted: Set<number>): Verdict {
  let own = 0;
  let others = 0;
  let strongest = 0;
  for (const [document, weight] of weights) {
    if (wanted.has(document)) own += weight;
    else others += weight;
    strongest = Math.max(strongest, weight);
  }
  if (own > others) return 'own';
  if (own > 0 && 2 * own > strongest) return 'shared';
  return others > 0 ? 'other' : 'unknown';
}

export class Branches {
  /** By event: how many of the events that it emitted are not about the wanted document, as far as can be told. */
  readonly leftOut = new Map<string, number>();
  readonly #sql: Sql;
  readonly #registry: SourceRegistry;
  readonly #builder: TimelineBuilder;
  readonly #followed = new Set<string>();
  readonly #forks = new Map<string, Fork>();

  constructor(sql: Sql, registry: SourceRegistry, builder: TimelineBuilder) {
    this.#sql = sql;
    this.#registry = registry;
    this.#builder = builder;
  }

  /** Whether only the wanted document's branch is followed below this event. */
  isFork(id: string): boolean {
    return this.#forks.has(id);
  }

  /** Adds what the timeline's events caused, at any depth. A group's events are left to the caller. */
  async follow(): Promise<void> {
    const unfollowed = () => this.#builder.ids.filter((id) => !this.#followed.has(id));
    await this.#findForks(unfollowed());
    for (let ids = unfollowed(); ids.length > 0; ids = unfollowed()) {
      for (const id of ids) this.#followed.add(id);
      await this.#followForks(ids.filter((id) => this.#forks.has(id)));
      await this.#followAll(ids.filter((id) => !this.#forks.has(id)));
    }
  }

  async #findForks(all: string[]): Promise<void> {
    const { links, reachedBy, askedFor, names } = this.#builder;
    const ids = all.filter((id) => !askedFor.has(id));
    if (ids.length === 0) return;
    const runIds = await readRuns(this.#sql, ids);
    const indirect = ids.filter((id) => ['parent', 'group'].includes(links.get(id)?.by as string));
    const byName = { rows: new RunRows('', [[...names]]), wanted: new Set([0]) };
    for (const id of [...runIds, ...indirect]) this.#forks.set(id, byName);

    const documentIds = new Set([...names].filter((name) => !isFileName(name)));
    for (const { id, source: sourceName, name, body } of await readBodies(this.#sql, runIds, MAX_BYTES_READ)) {
      const source = this.#registry.get(sourceName);
      if (!source) continue;
      const described = describeStored(source, body, name);
      const { documents } = splitRefs(described);
      const sought = reachedBy.get(id) ?? documentIds;
      const wanted = documents.flatMap((each, document) => (each.some((name) => sought.has(name)) ? [document] : []));
      this.#forks.set(id, { rows: new RunRows(id, documents, described.payload), wanted: new Set(wanted) });
    }
  }

  async #followAll(ids: string[]): Promise<void> {
    const sql = this.#sql;
    const ofGroups = new Set<string>();
    await new Lineage().walk(sql, ids, {
      async load(found) {
        for (const id of await readEventsOfGroups(sql, found)) ofGroups.add(id);
      },
      choose: (parentId, childIds) => {
        const added = childIds.filter(
          (id) => !ofGroups.has(id) && this.#builder.add(id, { by: 'emitted', text: parentId }),
        );
        for (const id of added) this.#followed.add(id);
        return added;
      },
      childrenPerEvent: MAX_DELIVERIES + 1,
    });
  }

  async #followForks(ids: string[]): Promise<void> {
    if (this.#builder.truncated) return;
    const byParent = new Map(ids.map((id) => [id, [] as Child[]]));
    for (const child of await readChildren(this.#sql, ids, MAX_BYTES_READ)) byParent.get(child.parentId)?.push(child);
    for (const [id, children] of byParent) this.#chooseAmong(id, children);
  }

  #chooseAmong(parentId: string, children: Child[]): void {
    const builder = this.#builder;
    const { rows, wanted: given } = this.#forks.get(parentId) as Fork;
    const weighed = children.map((child) => ({ ...child, weights: rows.weigh(child.key ?? '', child.body) }));
    // If the search began at an emitted event, that event says which document is wanted.
    const wanted = new Set(given);
    for (const { id, weights } of given.size === 0 ? weighed : []) {
      if (builder.links.has(id))
        for (const document of weights.keys())
          if (verdictOf(weights, new Set([document])) === 'own') wanted.add(document);
    }
    const countByType = new Map<string | null, number>();
    for (const { type } of children) countByType.set(type, (countByType.get(type) ?? 0) + 1);

    for (const { id, type, key, weights } of weighed) {
      if (builder.links.has(id) || type === 'inbox:delivery.held') continue;
      const verdict = verdictOf(weights, wanted);
      // An alert about the run's own job, and the only event of a type, concern the whole run.
      const isForAll = type?.startsWith('inbox:') || (verdict === 'unknown' && countByType.get(type) === 1);
      if (verdict === 'own' || verdict === 'shared' || isForAll) {
        if (builder.add(id, { by: 'emitted', text: parentId }) && verdict !== 'own')
          this.#forks.set(id, { rows, wanted });
      } else if (key !== null) this.leftOut.set(parentId, (this.leftOut.get(parentId) ?? 0) + 1);
    }
  }
}
