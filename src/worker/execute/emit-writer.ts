import type pg from 'pg';
import { Batcher } from '../../runtime/batcher.js';
import { commitDeliveries, type Delivery, type Dispatcher } from '../../store/events/deliveries.js';
import { completeWithEmitted, inStatements, STATEMENT_WEIGHT, weightOf } from '../../store/events/emitted.js';
import type { Completion } from '../../store/jobs/finish.js';
import type { JobTransaction } from './job-transaction.js';

const MAX_CALLS = 500;

export interface EndedCall {
  jobs: Completion[];
  emitted: Delivery[];
}

/** Commits what calls emit together with the completion of their jobs, and hands the new jobs to this process. */
export class EmitWriter {
  readonly #dispatch: Dispatcher;
  readonly #wake: () => void;
  readonly #shared: Batcher<EndedCall, true>;

  /** `wake` is for emitted events that did not go through `dispatch`. */
  constructor(pool: pg.Pool, dispatch: Dispatcher, wake: () => void) {
    this.#dispatch = dispatch;
    this.#wake = wake;
    this.#shared = new Batcher({
      async send(calls) {
        const jobs = calls.flatMap((call) => call.jobs);
        const emitted = calls.flatMap((call) => call.emitted);
        await dispatch(emitted, (claims) => completeWithEmitted(pool, jobs, emitted, claims));
        return calls.map(() => true);
      },
      blamesAnItem: () => false,
      maxInFlight: Math.max(1, pool.options.max - 1),
      overlapAtItemMs: 30,
      maxItems: MAX_CALLS,
      maxBytes: STATEMENT_WEIGHT,
    });
  }

  /**
   * A call that wrote nothing needs no transaction, and can share one statement with others. If this resolves to false,
   * the call must commit alone, which also tells whether the failure was its own.
   */
  async tryShared(call: EndedCall): Promise<boolean> {
    const weight = weightOf(call.emitted);
    return weight <= STATEMENT_WEIGHT && this.#shared.add(call, weight).catch(() => false);
  }

  async commit(transaction: JobTransaction, { jobs, emitted }: EndedCall): Promise<void> {
    const sql = transaction.endHandler();
    const statements = inStatements(emitted);
    if (statements.length === 1) {
      await this.#dispatch(emitted, async (claims) => {
        const commit = await commitDeliveries(sql, emitted, claims);
        await transaction.commit(jobs);
        return commit;
      });
      return;
    }
    // Jobs claimed by an early statement could lose their leases before the commit.
    for (const deliveries of statements) await commitDeliveries(sql, deliveries);
    await transaction.commit(jobs);
    if (emitted.length > 0) this.#wake();
  }
}
