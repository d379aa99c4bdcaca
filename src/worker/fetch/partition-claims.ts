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
  #unreported = 0;

  /** `onFree` is called when a rate limit may allow more calls. */
  constructor(handler: Subscriber, limits: PartitionLimits, sql: Sql, onFree: () => void) {
    this.#handler = handler;
    this.#limits = limits;
    this.#sql = sql;
    this.#onFree = onFree;
  }

  /** No report is on its way to the database. */
  get idle(): boolean {
    return this.#unreported === 0;
  }

  /** The calls must start before `startBy`, on the clock of `performance.now()`. Otherwise they could pass a rate limit. */
  async claim(request: ClaimRequest): Promise<{ claimed: ClaimedJob[]; startBy: number }> {
    const askedAt = performance.now();
    const startBy = this.#limits.rateLimit ? askedAt + this.#validMs : Infinity;
    const claimed = await claimPartitioned(this.#sql, this.#handler, request, this.#limits, this.#validMs);
    this.#validMs = permitLifeMs(performance.now() - askedAt);
    return { claimed, startBy };
  }

  /** Call this when each job of one claim has started or was requeued. */
  async reportStarts(jobs: Job[]): Promise<void> {
    const { rateLimit } = this.#limits;
    if (!rateLimit || !jobs[0]) return;
    const keysOf = (some: Job[]) => some.flatMap(({ history }) => history.partitionKey ?? []);
    const started = keysOf(jobs.filter(({ hasStarted }) => hasStarted));
    // If this fails, the calls count as starting at the last moment. That is stricter than the limit, and so is safe.
    const report = recordPartitionStarts(this.#sql, this.#handler.id, jobs[0].claim, keysOf(jobs), started);
    this.#unreported++;
    await report.catch(() => {});
    this.#unreported--;
    if (rateLimit.perMs <= MAX_TIMER_MS) setTimeout(this.#onFree, rateLimit.perMs + 1).unref();
  }
}
