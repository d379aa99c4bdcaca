import type { Sql } from '../store/db/database.js';
import { hasAnyHandler } from '../store/events/activity.js';

/**
 * An event gets its jobs when it is stored. A receiver that starts before the first worker would store events with no
 * jobs, so it takes no delivery until some process has registered a handler. Once open, the gate makes no more queries.
 */
export class HandlerGate {
  readonly #sql: Sql;
  #isOpen: boolean;
  #asking: Promise<boolean> | undefined;

  constructor(sql: Sql, { startsOpen }: { startsOpen: boolean }) {
    this.#sql = sql;
    this.#isOpen = startsOpen;
  }

  /** Callers that come while a query is in progress share its answer. */
  isOpen(): boolean | Promise<boolean> {
    if (this.#isOpen) return true;
    this.#asking ??= hasAnyHandler(this.#sql)
      .then((found) => (this.#isOpen = found))
      .finally(() => (this.#asking = undefined));
    return this.#asking;
  }
}
