import { type CronRule, lastTickUpTo, nextTickAfter } from '../../handlers/cron.js';
import type { Sql } from '../../store/db/database.js';
import { makeTicks } from '../../store/jobs/ticks.js';
import type { Producer } from './producer.js';

const ASK_AGAIN_MS = 1_000;

/**
 * Makes the ticks of this process's cron handlers, by one rule: the latest time that has passed gets a tick as soon as
 * the handler is free. Every replica does so, and the database makes each tick once.
 */
export class Ticker {
  readonly #producers: Producer[];
  readonly #sql: Sql;
  /** Each handler's next time, in milliseconds. */
  readonly #nextAt = new Map<Producer, number>();
  /** The handlers that are paused or busy, and so still lack a tick, each with the time at which to ask again. */
  readonly #askAgainAt = new Map<Producer, number>();

  constructor(producers: Producer[], sql: Sql) {
    this.#producers = producers;
    this.#sql = sql;
  }

  /** The next time of any handler, in milliseconds. */
  get nextAt(): number {
    return Math.min(...this.#nextAt.values());
  }

  /** Makes the next call of `tick` ask again for every tick that was refused. */
  endPauses(): void {
    for (const producer of this.#askAgainAt.keys()) this.#askAgainAt.set(producer, 0);
  }

  /** `now` is the database's time, in milliseconds. */
  async tick(now: number): Promise<void> {
    const dueAt = (producer: Producer) => this.#askAgainAt.get(producer) ?? this.#nextAt.get(producer) ?? 0;
    const due = this.#producers.filter((producer) => producer.handler.cron && dueAt(producer) <= now);
    if (due.length === 0) return;
    const moment = new Date(now);
    const ruleOf = ({ handler }: Producer) => handler.cron as CronRule;
    const ticks = due.map((producer) => ({
      handler: producer.handler.id,
      scheduledAt: lastTickUpTo(ruleOf(producer), moment) ?? new Date(0),
    }));
    const later = new Set(await makeTicks(this.#sql, ticks));
    for (const producer of due) {
      this.#nextAt.set(producer, nextTickAfter(ruleOf(producer), moment)?.getTime() ?? Infinity);
      if (later.has(producer.handler.id)) this.#askAgainAt.set(producer, now + ASK_AGAIN_MS);
      else {
        this.#askAgainAt.delete(producer);
        producer.wake();
      }
    }
  }
}
