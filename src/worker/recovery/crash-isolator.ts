import { until } from '../../runtime/async.js';
import { setAlone } from '../../store/jobs/leases.js';
import type { WorkerDeps } from '../deps.js';
import type { Producer } from '../fetch/producer.js';
import { CRASHES_UNTIL_SUSPECT } from './rescuer.js';

// How long other jobs wait for a trial. It doubles with each crash, so a slow culprit is caught in the end.
const FIRST_QUIET_MS = 5_000;
const LONGEST_QUIET_MS = 3_600_000;

/** Runs suspects one after another, with the process to themselves. */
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
  async hold(suspects: Map<Producer, number>): Promise<void> {
    for (const producer of this.#draining.keys()) if (!suspects.has(producer)) this.#dismiss(producer);
    for (const [producer, crashes] of suspects) {
      // A busy handler would otherwise fill each slot as it comes free.
      if (!this.#draining.has(producer)) this.#draining.set(producer, producer.lane.close());
      if (!producer.lane.hasFreeSlot) continue;
      const quietMs = FIRST_QUIET_MS * 2 ** Math.max(0, crashes - CRASHES_UNTIL_SUSPECT);
      const reopeners = this.#producers.map(({ lane }) => lane.close());
      await this.#try(producer, Math.min(quietMs, LONGEST_QUIET_MS)).finally(() => {
        for (const reopen of reopeners) reopen();
      });
    }
  }

  #dismiss(producer: Producer): void {
    this.#draining.get(producer)?.();
    this.#draining.delete(producer);
  }

  async #try(target: Producer, quietMs: number): Promise<void> {
    const { signal } = this.#stopping;
    const { queue } = this.#deps.database;
    const idle = () => this.#producers.every((producer) => producer.idle);
    await until(idle, quietMs, signal);
    const endsAt = Date.now() + quietMs;
    while (!signal.aborted && Date.now() < endsAt && target.lane.hasFreeSlot) {
      const alone = idle();
      const [job] = await target.claim({ states: ['suspect'], maxJobs: 1, maxBytes: 1 });
      if (!job) return;
      // Not part of the claim, whose answer can be lost: from here on, the job starts whatever the database says.
      if (alone) await setAlone(queue, job, true).catch(() => {});
      job.suspect = true;
      target.lane.runNow(job);
      if (!(await until(() => !target.lane.held.has(job), quietMs, signal))) await setAlone(queue, job, false);
    }
  }

  stop(): void {
    this.#stopping.abort();
  }
}
