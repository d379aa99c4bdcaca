import { until } from '../../runtime/async.js';
import { setAlone } from '../../store/jobs/leases.js';
import type { WorkerDeps } from '../deps.js';
import type { Producer } from '../fetch/producer.js';
import type { Job } from '../job.js';
import { CRASHES_UNTIL_SUSPECT } from '../outcomes.js';

// How long other jobs wait while a suspect runs. The time doubles with each crash, so that a job which crashes late is
// found too.
const FIRST_QUIET_MS = 5_000;
const LONGEST_QUIET_MS = 3_600_000;

/** Runs suspects, which are jobs that were lost in several crashes. One call runs at a time, with nothing else beside it. */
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

  /** `suspects` has the handlers that have a suspect due, each with that suspect's count of crashes. */
  async isolate(suspects: Map<Producer, number>): Promise<void> {
    for (const [producer, reopen] of this.#draining) {
      if (suspects.has(producer)) continue;
      this.#draining.delete(producer);
      reopen();
    }
    for (const [producer, crashes] of suspects) {
      // A busy handler would otherwise fill each slot as it comes free.
      if (!this.#draining.has(producer)) this.#draining.set(producer, producer.queue.close());
      if (!producer.queue.canRunNow || producer.isRateLimited) continue;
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
    // Suspects that were lost together have the same batch limit, so each call shows how many the next one may claim.
    let maxJobs = 1;
    while (!signal.aborted && Date.now() < endsAt && target.queue.canRunNow) {
      const isQuiet = this.#producers.every(({ queue }) => queue.leased.size === 0);
      // The claim does not set `alone`, because the claim's answer can be lost. From here on the job is sure to start.
      const jobs = await target.runSuspects(maxJobs, async ([first, second]) => {
        if (isQuiet && !second) await setAlone(queue, first as Job, true).catch(() => {});
      });
      const [first] = jobs;
      if (!first) return;
      maxJobs = Math.min(first.history.batchLimit ?? 1, target.queue.batchSize);
      const haveEnded = () => !jobs.some((job) => target.queue.leased.has(job));
      if (!(await until(haveEnded, quietMs, signal))) await setAlone(queue, first, false);
    }
  }

  stop(): void {
    this.#stopping.abort();
  }
}
