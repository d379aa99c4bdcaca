import { performance } from 'node:perf_hooks';
import type { Sql } from '../../store/db/database.js';
import { clearFailing } from '../../store/jobs/failing.js';

const FAILURES_UNTIL_FAILING = 3;

/** Follows which handlers are failing in this process. Handlers go by their stored names. */
export class FailureStreaks {
  readonly #failures = new Map<string, number>();
  /** When an attempt last succeeded, if that is not reported yet. */
  readonly #succeededAt = new Map<string, number>();
  /** How many writes that mark the handler as failing are still on their way to the database. */
  readonly #unrecorded = new Map<string, number>();

  /** Counts a failed attempt. `record` is told whether the handler is now failing, and stores the attempt. */
  failed(handler: string, record: (isFailing: boolean) => Promise<void>): Promise<void> {
    const failures = (this.#failures.get(handler) ?? 0) + 1;
    this.#failures.set(handler, failures);
    if (failures < FAILURES_UNTIL_FAILING) return record(false);
    this.#succeededAt.delete(handler);
    const count = (change: number) => this.#unrecorded.set(handler, (this.#unrecorded.get(handler) ?? 0) + change);
    count(1);
    return record(true).then(() => {
      count(-1);
      // A success may have come before the mark was stored. It must still end the state.
      if (this.#succeededAt.has(handler)) this.#succeededAt.set(handler, performance.now());
    });
  }

  succeeded(handler: string): void {
    this.#failures.delete(handler);
    this.#succeededAt.set(handler, performance.now());
  }

  /** Another process may have marked a handler as failing, so every handler that has had a success is reported. */
  async reportSuccesses(sql: Sql): Promise<void> {
    const reported = [...this.#succeededAt].filter(([handler]) => !this.#unrecorded.get(handler));
    if (reported.length === 0) return;
    const now = performance.now();
    await clearFailing(
      sql,
      reported.map(([handler, at]) => ({ handler, agoMs: now - at })),
    );
    for (const [handler, at] of reported) if (this.#succeededAt.get(handler) === at) this.#succeededAt.delete(handler);
  }
}
