import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import type { Sql } from '../../store/db/database.js';
import { recordCalls, takePermit } from '../../store/jobs/rate-limits.js';

const MAX_TIMER_MS = 60_000;

/**
 * How long the next permit lasts, given how long the last request took. It must be enough to claim the jobs and start
 * them, also where queries wait for a connection, as on the embedded database. If the process crashes, the permit's calls
 * count this much longer.
 */
export const permitLifeMs = (lastRequestMs: number): number => Math.max(2_000, Math.ceil(4 * lastRequestMs));

interface Permit {
  id: string;
  /** On the clock of `performance.now()`, as `lastStartAt` is. */
  expiresAt: number;
  left: number;
  /** The calls that were started, and given back, since the last report to the database. */
  started: number;
  unused: number;
  lastStartAt: number;
}

/** One process's share of a handler's rate limit. A call starts only on a permit that the database has granted. */
export class RateLimiter {
  readonly #handler: string;
  readonly #limit: { max: number; perMs: number };
  readonly #sql: Sql;
  readonly #onFree: () => void;
  #permits: Permit[] = [];
  #reporting = false;
  #refusedUntil = 0;
  #validMs = permitLifeMs(0);
  #timer: NodeJS.Timeout | undefined;

  /** `onFree` is called when calls that were refused may be granted. */
  constructor(handler: string, limit: { max: number; perMs: number }, sql: Sql, onFree: () => void) {
    this.#handler = handler;
    this.#limit = limit;
    this.#sql = sql;
    this.#onFree = onFree;
  }

  /** The limiter holds no permit, and has nothing to report. */
  get idle(): boolean {
    return this.#permits.length === 0;
  }

  /** The last request for a permit was refused, and a new request would be refused too. */
  get isExhausted(): boolean {
    return performance.now() < this.#refusedUntil;
  }

  /** Resolves to how many calls were granted. */
  async acquire(wanted: number): Promise<number> {
    const id = randomUUID();
    // Measured before the request, so that the permit ends no later in this process than in the database.
    const askedAt = performance.now();
    const expiresAt = askedAt + this.#validMs;
    const { granted, waitMs } = await takePermit(this.#sql, this.#handler, {
      id,
      ...this.#limit,
      wanted,
      validMs: this.#validMs,
    });
    this.#validMs = permitLifeMs(performance.now() - askedAt);
    if (granted > 0) this.#permits.push({ id, expiresAt, left: granted, started: 0, unused: 0, lastStartAt: 0 });
    clearTimeout(this.#timer);
    const pauseMs = Math.min(Math.ceil(waitMs ?? 0), MAX_TIMER_MS);
    this.#refusedUntil = granted === 0 ? performance.now() + pauseMs : 0;
    if (waitMs !== null) this.#timer = setTimeout(this.#onFree, pauseMs).unref();
    return granted;
  }

  /** Runs `start` if a permit allows a call now. */
  tryStart(start: () => void): boolean {
    const now = performance.now();
    const permit = this.#permits.find(({ left, expiresAt }) => left > 0 && expiresAt > now);
    if (!permit) return false;
    permit.left--;
    start();
    permit.started++;
    permit.lastStartAt = performance.now();
    this.#report();
    return true;
  }

  /** Gives back all but `needed` calls, for other replicas to use. */
  keepOnly(needed: number): void {
    const now = performance.now();
    let toKeep = needed;
    for (const permit of this.#permits) {
      const kept = permit.expiresAt > now ? Math.min(permit.left, toKeep) : 0;
      permit.unused += permit.left - kept;
      permit.left = kept;
      toKeep -= kept;
    }
    this.#report();
  }

  #report(): void {
    if (this.#reporting || !this.#unreported()) return;
    this.#reporting = true;
    // Calls that start together are reported in one query.
    queueMicrotask(async () => {
      for (let permit = this.#unreported(); permit; permit = this.#unreported()) {
        const { id, started, unused, lastStartAt } = permit;
        permit.started = permit.unused = 0;
        const agoMs = performance.now() - lastStartAt;
        // If this fails, the calls count as starting when the permit expired. That is stricter than the limit, and so
        // is safe.
        await recordCalls(this.#sql, this.#handler, { id, started, unused, agoMs }).catch(() => {});
      }
      this.#permits = this.#permits.filter(({ left }) => left > 0);
      this.#reporting = false;
    });
  }

  #unreported(): Permit | undefined {
    return this.#permits.find(({ started, unused }) => started + unused > 0);
  }
}
