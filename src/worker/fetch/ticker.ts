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
  /** When each handler may next need a tick, in milliseconds. */
  readonly #askAt = new Map<Producer, number>();

  constructor(producers: Producer[], sql: Sql) {
    this.#producers = producers;
    this.#sql = sql;
  }

  /** When the next tick may be due, in milliseconds. */
  get nextAt(): number {
    return Math.min(...this.#askAt.values());
  }

  /** `now` is the database's time, in milliseconds. */
  async tick(now: number): Promise<void> {
    const due = this.#producers.filter((producer) => producer.handler.cron && (this.#askAt.get(producer) ?? 0) <= now);
    if (due.length === 0) return;
    const moment = new Date(now);
    const ruleOf = ({ handler }: Producer) => handler.cron as CronRule;
    const ticks = due.map((producer) => ({
      handler: producer.handler.id,
      scheduledAt: lastTickUpTo(ruleOf(producer), moment) ?? new Date(0),
    }));
    const later = new Set(await makeTicks(this.#sql, ticks));
    for (const producer of due) {
      if (later.has(producer.handler.id)) this.#askAt.set(producer, now + ASK_AGAIN_MS);
      else {
        this.#askAt.set(producer, nextTickAfter(ruleOf(producer), moment)?.getTime() ?? Infinity);
        producer.wake();
      }
    }
  }
}
