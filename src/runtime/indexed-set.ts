export interface Indexed {
  /** The item's position in the one set that holds it, or -1. */
  slot: number;
}

/**
 * A set for items that come and go by the thousand. A `Set` keeps replacing its table, and the garbage collector keeps
 * the old tables, with every body that they point to, until its next full pass.
 */
export class IndexedSet<Item extends Indexed> {
  readonly #items: Item[] = [];

  get size(): number {
    return this.#items.length;
  }

  add(item: Item): void {
    item.slot = this.#items.push(item) - 1;
  }

  has(item: Item): boolean {
    return item.slot >= 0;
  }

  delete(item: Item): void {
    const last = this.#items.pop() as Item;
    if (last !== item) {
      this.#items[item.slot] = last;
      last.slot = item.slot;
    }
    item.slot = -1;
  }

  toArray(): Item[] {
    return [...this.#items];
  }
}
