// Not the global, which a test's fake timers replace.
import { setImmediate } from 'node:timers';
import { within } from '../runtime/async.js';
import { Batcher } from '../runtime/batcher.js';
import { blamesARow, type Database } from '../store/db/database.js';
import {
  type ClaimOffer,
  type Commit,
  commitDeliveries,
  type Delivery,
  type Receipt,
} from '../store/events/deliveries.js';

// The promise is an answer within 8 s.
const DEADLINE_MS = 7_000;
const LARGE_BYTES = 2 ** 20;
const MAX_WAITING_SMALL_BYTES = 64 * 2 ** 20;
const MAX_WAITING_LARGE_BYTES = 128 * 2 ** 20;
// Anyone may ask /readyz, so it must not cost a query each time.
const PROBE_FRESH_MS = 250;

/** How a worker in the same process takes the jobs of a batch straight from its commit. */
export type Dispatcher = (deliveries: Delivery[]) => { offers: ClaimOffer[]; settle(commit?: Commit): void };

/** Commits deliveries in shared statements. Large bodies go apart, so that small ones never wait behind them. */
export class DeliveryWriter {
  readonly #database: Database;
  readonly #small: Batcher<Delivery, Receipt>;
  readonly #large: Batcher<Delivery, Receipt>;
  #probe: Promise<boolean> | undefined;

  constructor(database: Database, leaseSeconds: number, dispatcher: Dispatcher | undefined) {
    this.#database = database;
    const send = async (deliveries: Delivery[]): Promise<Receipt[]> => {
      const dispatch = dispatcher?.(deliveries);
      let commit: Commit | undefined;
      try {
        commit = await commitDeliveries(database.intake, deliveries, dispatch?.offers, leaseSeconds);
        return commit.receipts;
      } finally {
        // Senders are answered before handlers start.
        if (dispatch) setImmediate(dispatch.settle, commit);
      }
    };
    const shared = {
      send,
      blamesAnItem: blamesARow,
      deadlineMs: DEADLINE_MS,
      maxItems: 256,
      maxBytes: LARGE_BYTES / 2,
    };
    this.#small = new Batcher({ ...shared, maxInFlight: Math.max(1, database.intake.options.max - 1), eagerItems: 48 });
    this.#large = new Batcher({ ...shared, maxInFlight: 1, eagerItems: 1 });
  }

  hasRoomFor(bytes: number): boolean {
    return bytes < LARGE_BYTES
      ? this.#small.bytes < MAX_WAITING_SMALL_BYTES
      : this.#large.bytes < MAX_WAITING_LARGE_BYTES;
  }

  add(delivery: Delivery): Promise<Receipt> {
    const bytes = delivery.body.length;
    return (bytes < LARGE_BYTES ? this.#small : this.#large).add(delivery, bytes);
  }

  /** Commits an empty batch, which fails wherever a real one would: away, read-only, locked or not allowed. */
  canCommit(): Promise<boolean> {
    this.#probe ??= within(DEADLINE_MS, commitDeliveries(this.#database.intake, []))
      .catch(() => false)
      .finally(() => setTimeout(() => (this.#probe = undefined), PROBE_FRESH_MS).unref());
    return this.#probe;
  }
}
