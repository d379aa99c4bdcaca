import { performance } from 'node:perf_hooks';
import { setTimeout } from 'node:timers';
import type { Sql } from '../../store/db/database.js';
import { claimPartitioned, type PartitionLimits, recordPartitionStarts } from '../../store/jobs/partitions.js';
import type { ClaimedJob, ClaimRequest, Subscriber } from '../../store/jobs/queue.js';
import type { Job } from '../job.js';
import { permitLifeMs } from './rate-limiter.js';

// For a longer period, a poll notices the end of the wait soon enough.
const MAX_TIMER_MS = 10_000;

/** Claims the jobs of a handler that has partitions. The database keeps each partition's limits. */
export class PartitionClaims {
  readonly #handler: Subscriber;
  readonly #limits: PartitionLimits;
  readonly #sql: Sql;
  readonly #onFree: () => void;
  #validMs = permitLifeMs(0);
  readonly #unreported = new Set<Job[]>();
  #reporting = 0;

  /** `onFree` is called when a rate limit may allow more calls. */
  constructor(handler: Subscriber, limits: PartitionLimits, sql: Sql, onFree: () => void) {
    this.#handler = handler;
    this.#limits = limits;
    this.#sql = sql;
    this.#onFree = onFree;
  }

  /** Every claim has been reported. */
  get idle(): boolean {
    return this.#unreported.size + this.#reporting === 0;
  }

  /** The calls must start before `startBy`, on the clock of `performance.now()`. Otherwise they could pass a rate limit. */
  async claim(request: ClaimRequest): Promise<{ claimed: ClaimedJob[]; startBy: number }> {
    const askedAt = performance.now();
    const startBy = this.#limits.rateLimit ? askedAt + this.#validMs : Infinity;
    const claimed = await claimPartitioned(this.#sql, this.#handler, request, this.#limits, this.#validMs);
    this.#validMs = permitLifeMs(performance.now() - askedAt);
    return { claimed, startBy };
  }

  /** Call this with the jobs of one claim, once they are in the local queue. */
  follow(jobs: Job[]): void {
    if (this.#limits.rateLimit && jobs.length > 0) this.#unreported.add(jobs);
  }

  /** Reports each claim whose jobs have all started or were requeued. `isLeased` says whether the process still has a job. */
  reportStarts(isLeased: (job: Job) => boolean): void {
    for (const jobs of this.#unreported) {
      // Jobs start in order, so the search ends at once while the last job waits.
      if (jobs.findLast((job) => !job.hasStarted && isLeased(job))) continue;
      this.#unreported.delete(jobs);
      void this.#report(jobs);
    }
  }

  async #report(jobs: Job[]): Promise<void> {
    const keysOf = (some: Job[]) => some.flatMap(({ history }) => history.partitionKey ?? []);
    const started = keysOf(jobs.filter(({ hasStarted }) => hasStarted));
    this.#reporting++;
    // If this fails, the calls count as starting at the last moment. That is stricter than the limit, and so is safe.
    await recordPartitionStarts(this.#sql, this.#handler.id, (jobs[0] as Job).claim, keysOf(jobs), started).catch(
      () => {},
    );
    this.#reporting--;
    const perMs = this.#limits.rateLimit?.perMs ?? Infinity;
    if (perMs <= MAX_TIMER_MS) setTimeout(this.#onFree, perMs + 1).unref();
  }
}
