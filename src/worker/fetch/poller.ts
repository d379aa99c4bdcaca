import { performance } from 'node:perf_hooks';
import type { Sql } from '../../store/db/database.js';
import { findDueWork } from '../../store/jobs/queue.js';
import { START } from './position.js';
import type { Producer } from './producer.js';

// A sweep is a poll from the start of the queue, so it reads the index entries of finished jobs. When an old snapshot
// has let many of them pile up, sweeps are slow, and are made less often.
const REST_PER_SWEEP = 20;

/** Finds due jobs that this process was not told of: retries, timers, replays and those of other replicas. */
export class Poller {
  readonly #producers: Producer[];
  readonly #sql: Sql;
  #nextSweepAt = 0;

  constructor(producers: Producer[], sql: Sql) {
    this.#producers = producers;
    this.#sql = sql;
  }

  /**
   * Wakes the producers that have jobs due. Returns those that have a suspect due, each with its count of crashes, and
   * the database's time in milliseconds.
   */
  async poll(): Promise<{ suspects: Map<Producer, number>; now: number }> {
    for (const { queue, position } of this.#producers) {
      queue.requeueStale();
      position.beginPoll();
    }
    const startedAt = performance.now();
    // A replayed or requeued job is due in the past, and a commit can be late. So some polls start from the beginning.
    const sweeps = startedAt >= this.#nextSweepAt;
    const { due, now } = await findDueWork(
      this.#sql,
      this.#producers.map(({ handler, position }) => ({ ...handler, fromDueAt: sweeps ? START : position.fromDueAt })),
    );
    if (sweeps) this.#nextSweepAt = startedAt + Math.min((performance.now() - startedAt) * REST_PER_SWEEP, 2_000);

    const suspects = new Map<Producer, number>();
    for (const producer of this.#producers) {
      const own = due.filter(({ name }) => name === producer.handler.id);
      producer.position.polled(
        own.filter(({ state }) => state !== 'suspect').map(({ dueAt }) => dueAt),
        now,
      );
      for (const { state, crashes, paused } of own) {
        // A paused handler's position is still updated above, so that the handler resumes with its oldest job.
        if (paused) continue;
        if (state === 'suspect') suspects.set(producer, crashes);
        else producer.wake();
      }
    }
    return { suspects, now };
  }
}
