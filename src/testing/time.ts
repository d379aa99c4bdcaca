import { setTimeout as sleep } from 'node:timers/promises';
import { UserError } from '../runtime/user-error.js';
import type { Sql } from '../store/db/database.js';
import { timeOutGroups } from '../store/events/groups.js';
import { endWaits, hasWorkNow, readNextWait, resetRateLimits, shortenWaits } from '../store/jobs/testing.js';
import type { Worker } from '../worker/worker.js';

const ALL = 1_000_000;

/** Lets time pass for a test inbox. */
export class TestTime {
  readonly #worker: Worker;
  readonly #sql: Sql;
  readonly #groupTimeoutSeconds: number;
  #skipsRateLimits = false;

  constructor(worker: Worker, sql: Sql, groupTimeoutSeconds: number) {
    this.#worker = worker;
    this.#sql = sql;
    this.#groupTimeoutSeconds = groupTimeoutSeconds;
  }

  /** Waits until no job is running or can start. */
  async runDueJobs(): Promise<void> {
    for (;;) {
      if (this.#skipsRateLimits) await resetRateLimits(this.#sql);
      if (!(await hasWorkNow(this.#sql, this.#skipsRateLimits))) break;
      await this.#worker.poll();
      await sleep(5);
    }
    this.#skipsRateLimits = false;
  }

  async skipWaits(): Promise<void> {
    this.#skipsRateLimits = true;
    await endWaits(this.#sql, this.#groupTimeoutSeconds);
    await timeOutGroups(this.#sql, this.#groupTimeoutSeconds, ALL);
  }

  /** Stops at each moment when something comes due, so that a timer which a job sets on the way can fire too. */
  async advance(ms: number): Promise<void> {
    if (!Number.isFinite(ms) || ms < 0) throw new UserError('advance() takes a number of milliseconds, 0 or more.');
    const { clock, ticker } = this.#worker;
    for (let leftMs = ms; ; ) {
      await timeOutGroups(this.#sql, this.#groupTimeoutSeconds, ALL);
      await this.runDueJobs();
      // The jobs above may have freed a cron handler that was busy or paused.
      ticker.endPauses();
      await this.#worker.poll();
      await this.runDueJobs();
      if (leftMs === 0) return;
      const { waitMs, now } = await readNextWait(this.#sql, this.#groupTimeoutSeconds);
      const stepMs = Math.min(leftMs, Math.max(0, Math.ceil(Math.min(waitMs, ticker.nextAt - now - clock.aheadMs))));
      await shortenWaits(this.#sql, stepMs);
      clock.aheadMs += stepMs;
      leftMs -= stepMs;
    }
  }
}
