import { until } from '../repeat.js';
import { setAlone } from '../store/leases.js';
import { CRASHES_UNTIL_SUSPECT } from './crashes.js';
import type { Feeder } from './feeder.js';
import type { Workshop } from './workshop.js';

// How long other jobs wait for a trial. It doubles with each crash, so a slow culprit is caught in the end.
const FIRST_QUIET_MS = 5_000;
const LONGEST_QUIET_MS = 3_600_000;

/** Runs suspects one after another, with the process to themselves. */
export class Trials {
  readonly #feeders: Feeder[];
  readonly #shop: Workshop;
  readonly #stopping = new AbortController();
  /** Handlers that take no other job until their suspects have run, with the way to reopen each. */
  readonly #summoned = new Map<Feeder, () => void>();

  constructor(feeders: Feeder[], shop: Workshop) {
    this.#feeders = feeders;
    this.#shop = shop;
  }

  /** Takes the handlers that have a suspect due, each with that job's count of crashes. */
  async hold(suspects: Map<Feeder, number>): Promise<void> {
    for (const feeder of this.#summoned.keys()) if (!suspects.has(feeder)) this.#dismiss(feeder);
    for (const [feeder, crashes] of suspects) {
      // A busy handler would otherwise fill each slot as it comes free.
      if (!this.#summoned.has(feeder)) this.#summoned.set(feeder, feeder.lane.close());
      if (!feeder.lane.hasFreeSlot) continue;
      const quietMs = FIRST_QUIET_MS * 2 ** Math.max(0, crashes - CRASHES_UNTIL_SUSPECT);
      const reopeners = this.#feeders.map(({ lane }) => lane.close());
      await this.#try(feeder, Math.min(quietMs, LONGEST_QUIET_MS)).finally(() => {
        for (const reopen of reopeners) reopen();
      });
    }
  }

  #dismiss(feeder: Feeder): void {
    this.#summoned.get(feeder)?.();
    this.#summoned.delete(feeder);
  }

  async #try(accused: Feeder, quietMs: number): Promise<void> {
    const { signal } = this.#stopping;
    const { queue } = this.#shop.database;
    const idle = () => this.#feeders.every((feeder) => feeder.idle);
    await until(idle, quietMs, signal);
    const endsAt = Date.now() + quietMs;
    while (!signal.aborted && Date.now() < endsAt && accused.lane.hasFreeSlot) {
      const alone = idle();
      const [job] = await accused.claim({ states: ['suspect'], maxJobs: 1, maxBytes: 1 });
      if (!job) return;
      // Not part of the claim, whose answer can be lost: from here on, the job starts whatever the database says.
      if (alone) await setAlone(queue, job, true).catch(() => {});
      job.suspect = true;
      accused.lane.runNow(job);
      if (!(await until(() => !accused.lane.held.has(job), quietMs, signal))) await setAlone(queue, job, false);
    }
  }

  stop(): void {
    this.#stopping.abort();
  }
}
