import { until } from '../../runtime/async.js';
import { setAlone } from '../../store/jobs/leases.js';
import type { WorkerDeps } from '../deps.js';
import type { Producer } from '../fetch/producer.js';
import { CRASHES_UNTIL_SUSPECT } from '../outcomes.js';

// How long other jobs wait while a suspect runs. It doubles with each crash, so a slow culprit is caught in the end.
const FIRST_QUIET_MS = 5_000;
const LONGEST_QUIET_MS = 3_600_000;

/** Runs jobs that were lost in crashes one after another, with the process to themselves. */
export class CrashIsolator {
  readonly #producers: Producer[];
  readonly #deps: WorkerDeps;
  readonly #stopping = new AbortController();
  /** Handlers that take no other job until their suspects have run, with the way to reopen each. */
  readonly #draining = new Map<Producer, () => void>();

  constructor(producers: Producer[], deps: WorkerDeps) {
    this.#producers = producers;
    this.#deps = deps;
  }

  /** Takes the handlers that have a suspect due, each with that job's count of crashes. */
  async isolate(suspects: Map<Producer, number>): Promise<void> {
    for (const [producer, reopen] of this.#draining) {
      if (suspects.has(producer)) continue;
      this.#draining.delete(producer);
      reopen();
    }
    for (const [producer, crashes] of suspects) {
      // A busy handler would otherwise fill each slot as it comes free.
      if (!this.#draining.has(producer)) this.#draining.set(producer, producer.queue.close());
      if (!producer.queue.hasFreeSlot || producer.isRateLimited) continue;
      const quietMs = FIRST_QUIET_MS * 2 ** Math.max(0, crashes - CRASHES_UNTIL_SUSPECT);
      const reopeners = this.#producers.map(({ queue }) => queue.close());
      await this.#runSuspects(producer, Math.min(quietMs, LONGEST_QUIET_MS)).finally(() => {
        for (const reopen of reopeners) reopen();
      });
    }
  }

  async #runSuspects(target: Producer, quietMs: number): Promise<void> {
    const { signal } = this.#stopping;
    const { queue } = this.#deps.database;
    const idle = () => this.#producers.every((producer) => producer.idle);
    await until(idle, quietMs, signal);
    const endsAt = Date.now() + quietMs;
    while (!signal.aborted && Date.now() < endsAt && target.queue.hasFreeSlot) {
      const alone = this.#producers.every(({ queue }) => queue.leased.size === 0);
      // Not part of the claim, whose answer can be lost: from here on, the job starts whatever the database says.
      const job = await target.runSuspect(async (claimed) => {
        if (alone) await setAlone(queue, claimed, true).catch(() => {});
      });
      if (!job) return;
      if (!(await until(() => !target.queue.leased.has(job), quietMs, signal))) await setAlone(queue, job, false);
    }
  }

  stop(): void {
    this.#stopping.abort();
  }
}
