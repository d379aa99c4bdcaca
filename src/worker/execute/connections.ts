import { performance } from 'node:perf_hooks';
import type pg from 'pg';
import type { Database } from '../../store/db/database.js';

// A connection is kept back for a handler for this long after the handler last had or wanted one.
const LATELY_MS = 10_000;
const SPARE = 2;

interface Waiter {
  handler: string;
  admit(): void;
}

/**
 * Shares the handlers' pool fairly. A handler that has a connection gets another only if one is left for each handler
 * that has none and has lately wanted one. So a few busy handlers cannot take every connection, but they can use the
 * connections that nobody else needs. Two more connections stay free for handlers that start to query.
 */
export class Connections {
  readonly #pool: pg.Pool;
  readonly #slots: Database['handlerSlots'];
  readonly #handlerCount: number;
  readonly #taken = new Map<string, number>();
  readonly #waiting = new Set<Waiter>();
  /** The handlers that have no connection, each with the time at which it last had or wanted one. The oldest is first. */
  readonly #lately = new Map<string, number>();
  #total = 0;

  constructor({ handlers, handlerSlots }: Database, handlerCount: number) {
    this.#pool = handlers;
    this.#slots = handlerSlots;
    this.#handlerCount = handlerCount;
  }

  /** Whether `take` has already sent the statements that begin the transaction. */
  get beginsTransactions(): boolean {
    return this.#slots !== undefined;
  }

  /** `wanted` is asked after any wait, since the attempt may have ended meanwhile. */
  async take(handler: string, begin: string[], wanted: () => boolean): Promise<pg.PoolClient> {
    const throwIfUnwanted = () => {
      if (!wanted()) throw new Error('The attempt ended while it waited for a database connection.');
    };
    if (this.#admits(handler)) this.#count(handler, 1);
    else {
      if (!this.#taken.has(handler)) this.#noteWithoutOne(handler);
      await new Promise<void>((admit) => this.#waiting.add({ handler, admit }));
    }
    try {
      throwIfUnwanted();
      return await (this.#slots?.begin(begin, this.#taken.get(handler) === 1, throwIfUnwanted) ?? this.#pool.connect());
    } catch (error) {
      this.#free(handler);
      throw error;
    }
  }

  giveBack(handler: string, client: pg.PoolClient, broken: boolean): void {
    client.release(broken);
    this.#free(handler);
  }

  /** The size falls while the server refuses connections. */
  get #size(): number {
    return this.#pool.options.max;
  }

  #admits(handler: string): boolean {
    return this.#total + (this.#taken.has(handler) ? this.#keptBack() : 0) < this.#size;
  }

  #keptBack(): number {
    const since = performance.now() - LATELY_MS;
    for (const [handler, at] of this.#lately) {
      if (at > since) break;
      this.#lately.delete(handler);
    }
    return Math.min(this.#lately.size + SPARE, this.#handlerCount - this.#taken.size, this.#size >> 1);
  }

  #noteWithoutOne(handler: string): void {
    this.#lately.delete(handler);
    this.#lately.set(handler, performance.now());
  }

  #count(handler: string, change: 1 | -1): void {
    const count = (this.#taken.get(handler) ?? 0) + change;
    if (count === 0) {
      this.#taken.delete(handler);
      this.#noteWithoutOne(handler);
    } else {
      this.#taken.set(handler, count);
      this.#lately.delete(handler);
    }
    this.#total += change;
  }

  #free(handler: string): void {
    this.#count(handler, -1);
    for (const waiter of this.#waiting) {
      if (this.#total >= this.#size) return;
      if (!this.#admits(waiter.handler)) continue;
      this.#waiting.delete(waiter);
      this.#count(waiter.handler, 1);
      waiter.admit();
    }
  }
}
