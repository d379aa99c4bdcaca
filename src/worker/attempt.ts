import { v5 as uuidV5 } from 'uuid';
import type { Logger } from '../log.js';
import type { Sql } from '../store/database.js';
import type { ClaimedJob, Ending } from '../store/jobs.js';
import { lostItsJob } from '../store/transaction.js';
import type { CheckedHandler } from './check-handlers.js';
import { toInboxEvent } from './event.js';
import type { Db, HandlerContext } from './handler.js';
import { JobTransaction, refused } from './job-transaction.js';
import { partsOf } from './parts.js';
import type { Workshop } from './workshop.js';

// Changing this would change every idempotency key, and outside APIs would take a replay for a new payment.
const IDEMPOTENCY_NAMESPACE = '6c1f0f1e-5d0b-4c7e-9a55-3b8e2f7d41a9';

export interface Job extends ClaimedJob {
  /** Already parsed by intake, for one job of the event to take. */
  payload?: unknown;
  /** When it reached this process, on the clock of `performance.now()`. */
  arrivedAt: number;
  attempt?: Attempt | undefined;
  /** It was lost in crashes, and has not been cleared by running to an end. */
  suspect?: boolean;
}

export type Result = { kind: 'returned' | 'committed' | 'released' | 'lost' } | { kind: 'threw'; error: unknown };

const RETURNED: Result = { kind: 'returned' };

export function endingOf(
  { handler, eventId, claim, keyed }: ClaimedJob,
  outcome: Ending['outcome'],
  ms?: number,
): Ending {
  return { handler, eventId, claim, outcome, keyed, ms };
}

/** One run of a handler. Whatever in `ctx` is costly to make is made when the handler first asks for it. */
export class Attempt {
  readonly #job: Job;
  readonly #handler: CheckedHandler;
  readonly #shop: Workshop;
  readonly #onEnd: (job: Job, result: Result, ms: number) => void;
  readonly #startedAt = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #transaction: JobTransaction | undefined;
  #controller: AbortController | undefined;
  #log: Logger | undefined;
  #phase: 'running' | 'committing' | 'ended' = 'running';

  constructor(
    job: Job,
    handler: CheckedHandler,
    shop: Workshop,
    onEnd: (job: Job, result: Result, ms: number) => void,
  ) {
    this.#job = job;
    this.#handler = handler;
    this.#shop = shop;
    this.#onEnd = onEnd;
  }

  async run(): Promise<void> {
    const job = this.#job;
    this.#timer = setTimeout(Attempt.#timeOut, this.#handler.timeoutMs, this);
    try {
      const event = toInboxEvent(job.event, job.payload);
      job.payload = undefined;
      await this.#handler.code.handle(event, this.#context());
      if (this.#phase === 'ended') return;
      if (!this.#transaction) return this.#end(RETURNED);
      this.#phase = 'committing';
      await this.#transaction.commit(endingOf(job, 'done', Math.round(performance.now() - this.#startedAt)));
      this.#end({ kind: 'committed' });
    } catch (error) {
      this.#end(this.#phase === 'committing' && lostItsJob(error) ? { kind: 'lost' } : { kind: 'threw', error });
    }
  }

  static #timeOut(attempt: Attempt): void {
    const error = new DOMException(
      `The handler did not finish within ${attempt.#handler.timeoutMs} ms.`,
      'TimeoutError',
    );
    attempt.#interrupt({ kind: 'threw', error }, error);
  }

  /** Ends the attempt without spending it. */
  release(): void {
    this.#interrupt({ kind: 'released' }, new DOMException('The inbox is stopping.', 'AbortError'));
  }

  /** `certain`: the database says so. A job that is committing is also gone from there, and its commit will tell. */
  lose(certain: boolean): void {
    if (certain && this.#phase === 'committing') return;
    this.#interrupt({ kind: 'lost' }, new DOMException('This process no longer holds the job.', 'AbortError'));
  }

  #interrupt(result: Result, reason: Error): void {
    if (this.#phase === 'ended') return;
    this.#end(result);
    this.#controller ??= new AbortController();
    this.#controller.abort(reason);
  }

  #end(result: Result): void {
    if (this.#phase === 'ended') return;
    this.#phase = 'ended';
    clearTimeout(this.#timer);
    const ms = performance.now() - this.#startedAt;
    if (!this.#transaction || result.kind === 'committed') this.#onEnd(this.#job, result, ms);
    else void this.#transaction.abandon().then(() => this.#onEnd(this.#job, result, ms));
  }

  #query = (text: string, values?: readonly unknown[]) => {
    if (this.#phase !== 'running') return refused();
    this.#transaction ??= new JobTransaction(this.#job, this.#shop.connections, this.#shop.database.queue);
    return this.#transaction.query(text, values);
  };

  #context(): HandlerContext {
    const attempt = this;
    const { event, attempts, handler } = this.#job;
    const db = { query: this.#query };
    return {
      db: db as Db,
      attempt: attempts + 1,
      // With its one connection in the transaction, the embedded database could answer no other read.
      parts: () =>
        partsOf(event, () => (this.#transaction ? (db as Sql) : this.#shop.database.queue)) as AsyncIterable<never>,
      get log() {
        attempt.#log ??= attempt.#shop.log.child({ handler, eventId: event.id, attempt: attempts + 1 });
        return attempt.#log;
      },
      get signal() {
        attempt.#controller ??= new AbortController();
        return attempt.#controller.signal;
      },
      get idempotencyKey() {
        return uuidV5(JSON.stringify([event.source, event.dedupeKey, handler]), IDEMPOTENCY_NAMESPACE);
      },
    };
  }
}
