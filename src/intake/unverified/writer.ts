import type { Pool } from '../../store/db/database.js';
import {
  costOf,
  reclaimEvicted,
  storeUnverified,
  type Unverified,
  type UnverifiedLimits,
} from '../../store/events/unverified.js';

// Small and large deliveries have separate memory limits, so that a flood of large bodies cannot shut out small ones.
const LARGE_BYTES = 2 ** 20;
const MAX_WAITING_BYTES = { small: 16 * 2 ** 20, large: 64 * 2 ** 20 };
const BATCH_BYTES = 2 * 2 ** 20;
const MIN_RECLAIM_BYTES = 2 ** 18;
// While verified deliveries are arriving, the writer rests this many times as long as its last write took.
const REST_FACTOR = 24;
const CONTESTED_MS = 100;
const MAX_REST_MS = 10_000;

interface Queue {
  waiting: Unverified[];
  /** Deliveries that were dropped in this process, and are not yet counted in the database. */
  skipped: number;
}

export interface UnverifiedWriterOptions {
  pool: Pool;
  limits: UnverifiedLimits;
  keyIdsOf(source: string): string[];
  /** When a verified delivery was last stored, by `performance.now()`. */
  lastVerifiedAt(): number;
}

const laneOf = ({ body }: Unverified) => (body.length < LARGE_BYTES ? 'small' : 'large');

/** Stores deliveries that matched no key. Anyone can send them, so it writes after the answer, in bounded memory and time. */
export class UnverifiedWriter {
  readonly #options: UnverifiedWriterOptions;
  readonly #queues = new Map<string, Queue>();
  readonly #bytes = { small: 0, large: 0 };
  #restsUntil = 0;
  /** Evicted rows that still take room on disk. */
  #evicted = { bytes: 0, transaction: '' };

  constructor(options: UnverifiedWriterOptions) {
    this.#options = options;
  }

  get isIdle(): boolean {
    return [...this.#queues.values()].every(({ waiting, skipped }) => waiting.length + skipped === 0);
  }

  add(source: string, delivery: Unverified): void {
    const { maxBytes } = this.#options.limits;
    if (maxBytes === 0) return;
    const queue = this.#queues.get(source) ?? { waiting: [], skipped: 0 };
    this.#queues.set(source, queue);
    const cost = costOf(delivery);
    const lane = laneOf(delivery);
    if (cost > maxBytes || this.#bytes[lane] >= MAX_WAITING_BYTES[lane]) queue.skipped++;
    else {
      queue.waiting.push(delivery);
      this.#bytes[lane] += cost;
    }
  }

  /** One pass of the background loop. Returns whether it should run again at once. */
  async pass(): Promise<boolean> {
    const startedAt = performance.now();
    const contested = startedAt - this.#options.lastVerifiedAt() < CONTESTED_MS;
    if (this.isIdle || (contested && startedAt < this.#restsUntil)) return false;
    const leftSome = await this.#write();
    const endedAt = performance.now();
    this.#restsUntil = endedAt + Math.min((endedAt - startedAt) * REST_FACTOR, MAX_REST_MS);
    return leftSome;
  }

  /** Writes everything that is waiting. Call it after the loop has stopped. */
  async flush(): Promise<void> {
    while (!this.isIdle) await this.#write();
  }

  /** Writes one batch for each source. Returns whether any source has more deliveries waiting. */
  async #write(): Promise<boolean> {
    let leftSome = false;
    for (const [source, queue] of this.#queues) leftSome = (await this.#writeBatch(source, queue)) || leftSome;
    return leftSome;
  }

  /** Evicted rows take room until a vacuum. A long transaction blocks the vacuum, so no more rows are evicted meanwhile. */
  async #mayEvict(): Promise<boolean> {
    const { pool, limits } = this.#options;
    if (this.#evicted.bytes <= Math.max(limits.maxBytes / 32, MIN_RECLAIM_BYTES)) return true;
    if (!(await reclaimEvicted(pool, this.#evicted.transaction))) return false;
    this.#evicted.bytes = 0;
    return true;
  }

  async #writeBatch(source: string, queue: Queue): Promise<boolean> {
    const { pool, keyIdsOf, limits } = this.#options;
    const { waiting, skipped } = queue;
    if (waiting.length + skipped === 0) return false;
    // A batch is a small part of the room, because the rows that it evicts stay on disk until the next vacuum.
    const batchBytes = Math.min(BATCH_BYTES, limits.maxBytes / 16);
    let bytes = 0;
    const end = waiting.findIndex((delivery, n) => {
      bytes += costOf(delivery);
      return n > 0 && bytes > batchBytes;
    });
    // Deliveries stay in the queue until they are committed, so a short outage of the database loses none.
    const batch = waiting.slice(0, end < 0 ? undefined : end);
    const mayEvict = await this.#mayEvict();
    const evicted = await storeUnverified(pool, source, keyIdsOf(source), batch, skipped, { ...limits, mayEvict });
    for (const delivery of waiting.splice(0, batch.length)) this.#bytes[laneOf(delivery)] -= costOf(delivery);
    queue.skipped -= skipped;
    if (evicted.bytes > 0) this.#evicted = { ...evicted, bytes: this.#evicted.bytes + evicted.bytes };
    return end >= 0;
  }
}
