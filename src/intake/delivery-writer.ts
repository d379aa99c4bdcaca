import { within } from '../runtime/async.js';
import { Batcher } from '../runtime/batcher.js';
import { blamesARow, type Database } from '../store/db/database.js';
import {
  type Claims,
  commitDeliveries,
  type Delivery,
  type Dispatcher,
  type Receipt,
} from '../store/events/deliveries.js';

// The manual promises an answer within 8 s.
const DEADLINE_MS = 7_000;
const LARGE_BYTES = 2 ** 20;
const MAX_WAITING_SMALL_BYTES = 64 * 2 ** 20;
const MAX_WAITING_LARGE_BYTES = 128 * 2 ** 20;

/** Commits deliveries in shared statements. Large bodies have their own queue, so small bodies never wait behind them. */
export class DeliveryWriter {
  readonly #database: Database;
  readonly #small: Batcher<Delivery, Receipt>;
  readonly #large: Batcher<Delivery, Receipt>;

  constructor(database: Database, dispatcher: Dispatcher | undefined) {
    this.#database = database;
    const send = async (deliveries: Delivery[]): Promise<Receipt[]> => {
      const commit = (claims?: Claims) => commitDeliveries(database.intake, deliveries, claims);
      return (await (dispatcher ? dispatcher(deliveries, commit) : commit())).receipts;
    };
    const shared = {
      send,
      blamesAnItem: blamesARow,
      deadlineMs: DEADLINE_MS,
      maxItems: 256,
      maxBytes: LARGE_BYTES / 2,
    };
    this.#small = new Batcher({
      ...shared,
      maxInFlight: Math.max(1, database.intake.options.max - 1),
      overlapAtItemMs: 100,
    });
    this.#large = new Batcher({ ...shared, maxInFlight: 1 });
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

  /** Commits an empty batch, which fails as a real batch would: when the database is down, read-only or locked. */
  canCommit(): Promise<boolean> {
    return within(DEADLINE_MS, commitDeliveries(this.#database.intake, [])).catch(() => false);
  }
}
