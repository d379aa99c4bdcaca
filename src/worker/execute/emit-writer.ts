import { Batcher } from '../../runtime/batcher.js';
import { messageOf } from '../../runtime/user-error.js';
import type { Pool } from '../../store/db/database.js';
import { commitDeliveries, type Delivery, type Dispatcher } from '../../store/events/deliveries.js';
import { completeWithEmitted, inStatements, STATEMENT_WEIGHT, weightOf } from '../../store/events/emitted.js';
import { isTimerCall, moveTimers } from '../../store/events/timers.js';
import type { Completion } from '../../store/jobs/finish.js';
import type { Logger } from '../../telemetry/log.js';
import type { JobTransaction } from './job-transaction.js';

const MAX_CALLS = 500;
// An app's open transaction can lock a dedupe key or a timer for long. A shared statement then gives up soon, and its
// jobs commit one by one. So only the job that needs that lock waits.
const SHARED_LOCK_WAIT = '200ms';
const OWN_LOCK_WAIT = '5s';

export interface EndedCall {
  jobs: Completion[];
  /** Its events, and its calls of `schedule` and `unschedule`. */
  emitted: Delivery[];
}

const split = (all: Delivery[]) => ({
  emitted: all.filter((each) => !isTimerCall(each)),
  timerCalls: all.filter(isTimerCall),
});

/** Commits what calls emit together with the completion of their jobs, and hands the new jobs to this process. */
export class EmitWriter {
  readonly #dispatch: Dispatcher;
  readonly #wake: () => void;
  readonly #log: Logger;
  readonly #shared: Batcher<EndedCall, true>;

  /** `wake` is for emitted events that did not go through `dispatch`. */
  constructor(pool: Pool, dispatch: Dispatcher, wake: () => void, log: Logger) {
    this.#dispatch = dispatch;
    this.#wake = wake;
    this.#log = log;
    this.#shared = new Batcher({
      async send(calls) {
        const jobs = calls.flatMap((call) => call.jobs);
        const { emitted, timerCalls } = split(calls.flatMap((call) => call.emitted));
        await dispatch(emitted, (claims) =>
          completeWithEmitted(pool, jobs, emitted, timerCalls, claims, SHARED_LOCK_WAIT),
        );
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
   * A call that wrote nothing needs no transaction, and can share one statement with other calls. If this resolves to
   * false, the shared statement failed. The call must then commit alone, which shows whether the call caused the
   * failure.
   */
  async tryShared(call: EndedCall): Promise<boolean> {
    const weight = weightOf(call.emitted);
    if (weight > STATEMENT_WEIGHT) return false;
    return this.#shared.add(call, weight).catch((error) => {
      this.#log.debug({ cause: messageOf(error) }, 'a shared commit failed, so this job commits alone');
      return false;
    });
  }

  async commit(transaction: JobTransaction, call: EndedCall): Promise<void> {
    const sql = transaction.endHandler();
    if (call.emitted.length === 0) return transaction.commit(call.jobs);
    const { emitted, timerCalls } = split(call.emitted);
    // Dispatch reserves room in other handlers' queues and starts leases. So it is used only if the commit follows at
    // once.
    if (transaction.hasBegun && weightOf(call.emitted) <= STATEMENT_WEIGHT) {
      await this.#dispatch(emitted, (claims) =>
        completeWithEmitted(transaction.lastStatement(), call.jobs, emitted, timerCalls, claims, OWN_LOCK_WAIT),
      );
      return;
    }
    for (const deliveries of inStatements(emitted)) await commitDeliveries(sql, deliveries);
    for (const calls of inStatements(timerCalls)) await moveTimers(sql, calls);
    await transaction.commit(call.jobs);
    if (emitted.length > 0) this.#wake();
  }
}
