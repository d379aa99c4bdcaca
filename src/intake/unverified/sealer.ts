import type pg from 'pg';
import { costOf, reclaimEvicted, type SealLimits, seal, type Unverified } from '../../store/events/unverified.js';

// Small and large deliveries wait apart, so that a flood of large ones cannot shut out the rest.
const LARGE_BYTES = 2 ** 20;
const MAX_WAITING_BYTES = { small: 16 * 2 ** 20, large: 64 * 2 ** 20 };
const BATCH_BYTES = 2 * 2 ** 20;
const MIN_RECLAIM_BYTES = 2 ** 18;
const FULL_FOR_MS = 5_000;
// While signed deliveries arrive, sealing rests this many times as long as it worked.
const REST_FACTOR = 24;
const CONTESTED_MS = 100;
const MAX_REST_MS = 10_000;

interface Queue {
  waiting: Unverified[];
  /** Dropped here, and not yet counted in the database. */
  skipped: number;
  /** Until then, what costs this much or more is known not to fit. */
  full?: { from: number; until: number };
}

export interface SealerOptions {
  pool: pg.Pool;
  limits: SealLimits;
  keyIdsOf(source: string): string[];
  /** By `performance.now()`. */
  lastVerifiedAt(): number;
}

const laneOf = ({ body }: Unverified) => (body.length < LARGE_BYTES ? 'small' : 'large');

/** Keeps deliveries that matched no key. Anyone can send those, so it works behind the answer, in bounded memory and time. */
export class Sealer {
  readonly #options: SealerOptions;
  readonly #queues = new Map<string, Queue>();
  readonly #bytes = { small: 0, large: 0 };
  #restsUntil = 0;
  /** Evicted rows that are still on disk, and the last transaction that evicted any. */
  #evicted = { bytes: 0, by: '' };

  constructor(options: SealerOptions) {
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
    const wouldGo = cost > maxBytes || (queue.full && cost >= queue.full.from && delivery.arrivedAt < queue.full.until);
    if (wouldGo || this.#bytes[lane] >= MAX_WAITING_BYTES[lane]) queue.skipped++;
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

  /** For when the loop has stopped. */
  async flush(): Promise<void> {
    while (!this.isIdle) await this.#write();
  }

  /** Writes one batch for each source. Returns whether more waited than fits in one. */
  async #write(): Promise<boolean> {
    let leftSome = false;
    for (const [source, queue] of this.#queues) leftSome = (await this.#writeBatch(source, queue)) || leftSome;
    return leftSome;
  }

  /** Evicted rows take room until a vacuum frees it, so evicting stops while a long transaction keeps that from working. */
  async #mayEvict(): Promise<boolean> {
    const { pool, limits } = this.#options;
    if (this.#evicted.bytes <= Math.max(limits.maxBytes / 32, MIN_RECLAIM_BYTES)) return true;
    if (!(await reclaimEvicted(pool, this.#evicted.by))) return false;
    this.#evicted.bytes = 0;
    return true;
  }

  async #writeBatch(source: string, queue: Queue): Promise<boolean> {
    const { pool, keyIdsOf, limits } = this.#options;
    const { waiting, skipped } = queue;
    if (waiting.length + skipped === 0) return false;
    // The rows that a batch evicts stay on disk beside it until the next vacuum.
    const batchBytes = Math.min(BATCH_BYTES, limits.maxBytes / 16);
    let bytes = 0;
    const end = waiting.findIndex((delivery, n) => {
      bytes += costOf(delivery);
      return n > 0 && bytes > batchBytes;
    });
    // They stay in the queue until they are committed, so a short outage of the database loses none.
    const batch = waiting.slice(0, end < 0 ? undefined : end);
    const mayEvict = await this.#mayEvict();
    const sealed = await seal(pool, source, keyIdsOf(source), batch, skipped, { ...limits, mayEvict });
    for (const delivery of waiting.splice(0, batch.length)) this.#bytes[laneOf(delivery)] -= costOf(delivery);
    queue.skipped -= skipped;
    if (sealed.noRoomFrom && mayEvict) queue.full = { from: sealed.noRoomFrom, until: Date.now() + FULL_FOR_MS };
    if (sealed.evicted > 0) this.#evicted = { bytes: this.#evicted.bytes + sealed.evicted, by: sealed.transaction };
    return end >= 0;
  }
}
