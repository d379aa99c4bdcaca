import { Batcher } from '../../runtime/batcher.js';
import { messageOf } from '../../runtime/user-error.js';
import { blamesARow, type Pool } from '../../store/db/database.js';
import { commitDeliveries, type Delivery, type Receipt } from '../../store/events/deliveries.js';
import { readUntried, removeUnverified, type Unverified } from '../../store/events/unverified.js';
import type { Logger } from '../../telemetry/log.js';
import { startDeliverySpan } from '../../telemetry/tracing.js';
import type { DeliveryStats } from '../delivery-stats.js';
import type { CompiledSource } from '../receiver.js';

const PAGE = { limit: 500, maxBytes: 2 * 2 ** 20 };

/**
 * Tries this process's keys on a source's unverified deliveries, and lets in the deliveries that match. Doing that once at
 * the start is not enough: in a rolling restart, a replica with the wrong key still stores more.
 */
export class Reverifier {
  /** The position of the last row that was looked at. */
  triedUpTo = '0';
  readonly #source: string;
  readonly #compiled: CompiledSource;
  readonly #pool: Pool;
  readonly #stats: DeliveryStats;
  readonly #log: Logger;
  readonly #writer: Batcher<Delivery, Receipt>;

  constructor(source: string, compiled: CompiledSource, pool: Pool, stats: DeliveryStats, log: Logger) {
    this.#source = source;
    this.#compiled = compiled;
    this.#pool = pool;
    this.#stats = stats;
    this.#log = log;
    // One statement at a time, so that events get their ids in the order of arrival.
    this.#writer = new Batcher({
      send: async (deliveries) => (await commitDeliveries(pool, deliveries)).receipts,
      blamesAnItem: blamesARow,
      maxInFlight: 1,
      maxItems: PAGE.limit,
    });
  }

  /**
   * Returns whether there may be more. A row is removed only after its event is committed. After a crash in between, the
   * row is verified again and is a duplicate.
   */
  async verifyNextPage(): Promise<boolean> {
    const { keyIds } = this.#compiled.verifier;
    const { deliveries, last } = await readUntried(this.#pool, this.#source, keyIds, this.triedUpTo, PAGE);
    if (!last) return false;
    const verified = await Promise.all(deliveries.map((delivery) => this.#letIn(delivery)));
    const positions = deliveries.filter((_, n) => verified[n]).map(({ position }) => position);
    if (positions.length > 0) {
      await removeUnverified(this.#pool, this.#source, positions);
      this.#log.info(
        { source: this.#source, count: positions.length },
        'unverified deliveries matched a key and were let in',
      );
    }
    this.triedUpTo = last;
    return true;
  }

  /** Resolves to whether the row is no longer needed. */
  async #letIn({ request, body, arrivedAt }: Unverified): Promise<boolean> {
    const source = this.#source;
    const { verifier, interpret } = this.#compiled;
    let headers: ReturnType<typeof verifier.verifyStored>;
    try {
      headers = verifier.verifyStored(request, body);
    } catch {
      // A scheme's code can throw on a forged request. That row stays unverified, and must not hold up later rows.
    }
    if (!headers) return false;
    if (verifier.handshake(body, headers)) return true;

    const span = startDeliverySpan(source);
    const delivery = { source, body, arrivedAt, parsed: interpret(body, headers), trace: span?.traceparent };
    try {
      this.#stats.kept(delivery, await this.#writer.add(delivery), span);
      return true;
    } catch (error) {
      span?.end({ outcome: 'database_unavailable', errorType: 'database_unavailable' });
      if (!blamesARow(error)) throw error;
      this.#log.error({ source, cause: messageOf(error) }, 'an unverified delivery matched a key, but was not stored');
      return false;
    }
  }
}
