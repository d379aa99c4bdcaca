import type { Sql } from '../../store/db/database.js';
import { fold, isFileName, storedFormsOf } from '../../store/db/fold.js';
import { type Mention, readMentions } from '../../store/reports/mentions.js';
import type { Relative } from '../../store/reports/relatives.js';
import type { Link } from '../format-timeline.js';

export const MAX_DELIVERIES = 200;
/** An id with more mentions than this is taken to cover several documents. */
const MAX_MENTIONS_OF_ONE = 100;
const MAX_MENTIONS_READ = 1_000;
const MAX_HOPS = 3;
const MAX_SHARED = 20;

/** A delivery may give one document several file names. Deliveries with no file name in common are about several. */
function haveOtherFiles(mentions: Mention[]): boolean {
  const bareName = (name: string) => fold(name).replace(/^.*\//, '');
  const files = mentions.map(({ names }) => names.filter(isFileName).map(bareName)).filter((names) => names.length > 0);
  return files[0]?.every((name) => files.some((names) => !names.includes(name))) ?? false;
}

const isAboutSeveral = (mentions: Mention[]) =>
  mentions.length > MAX_MENTIONS_OF_ONE || mentions.some(({ names }) => names.length === 0) || haveOtherFiles(mentions);

/** The events and held deliveries of one timeline, gathered closest first until it is full. */
export class TimelineBuilder {
  readonly links = new Map<string, Link>();
  /** Ids that other documents have too. */
  readonly shared = new Set<string>();
  /** The ids and file names of the documents that the timeline is about. */
  readonly names = new Set<string>();
  /** By delivery: the names through which it was found. */
  readonly reachedBy = new Map<string, Set<string>>();
  /** Deliveries that the search means as a whole, and not for one of their documents. */
  readonly askedFor = new Set<string>();
  truncated = false;
  readonly #sql: Sql;
  /** Names that were looked up, or that must not be. */
  readonly #known = new Set<string>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  get ids(): string[] {
    return [...this.links.keys()];
  }

  /** Returns whether the delivery is new to the timeline. */
  add(id: string, link: Link): boolean {
    if (this.links.has(id)) return false;
    if (this.links.size < MAX_DELIVERIES) return Boolean(this.links.set(id, link));
    this.truncated = true;
    return false;
  }

  /** Adds what `read` gives for these ids, then what it gives for those, and so on. */
  async addRelatives(ids: string[], read: (ids: string[]) => Promise<Relative[]>): Promise<void> {
    for (let next = ids; next.length > 0; ) {
      const relatives = await read(next);
      next = relatives.filter(({ id, by, ofId }) => this.add(id, { by, text: ofId })).map(({ id }) => id);
    }
  }

  #addMention({ id, text, names }: Mention, by: Link['by']): void {
    // A match says more than that the delivery led to another match.
    if (by === 'match' && this.links.get(id)?.by === 'parent') this.links.delete(id);
    this.add(id, { by, text });
    this.reachedBy.set(id, (this.reachedBy.get(id) ?? new Set<string>()).add(text));
    if (names.length === 0) this.askedFor.add(id);
  }

  /** Adds the deliveries that name any of these, however it is spelled. */
  async addMatches(typed: string[]): Promise<Mention[]> {
    const mentions = await this.#read(typed.flatMap(storedFormsOf), MAX_DELIVERIES + 1);
    // A name has several stored forms, and the newest deliveries of all forms are wanted.
    for (const mention of mentions.sort((a, b) => Number(BigInt(b.id) - BigInt(a.id)))) {
      this.#addMention(mention, 'match');
      this.#known.add(mention.text);
    }
    return mentions;
  }

  /** Adds the deliveries that name the same documents by their other ids. */
  async follow(start: Mention[]): Promise<void> {
    let mentions = start;
    for (let hop = 0; hop < MAX_HOPS && mentions.length > 0; hop++) {
      const leads = this.#leadsOf(mentions);
      const found = await this.#readExactly(leads, MAX_MENTIONS_OF_ONE + 1);
      mentions = [];
      for (const text of leads) {
        const same = found.filter((mention) => mention.text === text);
        if (isAboutSeveral(same)) this.#share(text);
        else mentions.push(...same);
      }
      for (const mention of mentions) this.#addMention(mention, 'ref');
    }
    this.#leadsOf(mentions);
    await this.#addNewsOfShared();
  }

  /** The ids in these mentions that are still to be looked up. File names are not followed: many files are called scan.pdf. */
  #leadsOf(mentions: Mention[]): string[] {
    const inTimeline = mentions.filter(({ id }) => this.links.has(id));
    for (const { shared } of inTimeline) for (const text of shared) if (!this.#known.has(text)) this.#share(text);
    for (const name of inTimeline.flatMap(({ names }) => names)) this.names.add(name);
    const names = new Set(inTimeline.flatMap(({ names }) => names).filter((name) => !this.#known.has(name)));
    for (const name of names) this.#known.add(name);
    return [...names].filter((name) => !isFileName(name) && !this.shared.has(name));
  }

  #share(text: string): void {
    if (this.shared.size < MAX_SHARED) this.shared.add(text);
  }

  /** A delivery that names only a run, and no document, belongs to the timeline of every document in that run. */
  async #addNewsOfShared(): Promise<void> {
    const each = Math.min(MAX_DELIVERIES, Math.floor((MAX_MENTIONS_READ - 1) / this.shared.size));
    for (const { id, text, names } of await this.#readExactly([...this.shared], each)) {
      if (names.length > 0 && names.every((name) => this.shared.has(name))) this.add(id, { by: 'ref', text });
    }
  }

  /** The index ignores case, but two ids that differ only in case belong to different documents. */
  async #readExactly(texts: string[], each: number): Promise<Mention[]> {
    const wanted = new Set(texts);
    return (await this.#read(texts.map(fold), each)).filter(({ text }) => wanted.has(text));
  }

  async #read(folded: string[], each: number): Promise<Mention[]> {
    const mentions = await readMentions(this.#sql, [...new Set(folded)], each, MAX_MENTIONS_READ);
    if (mentions.length === MAX_MENTIONS_READ) this.truncated = true;
    return mentions;
  }
}
