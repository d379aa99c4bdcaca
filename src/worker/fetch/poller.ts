import { performance } from 'node:perf_hooks';
import type { Sql } from '../../store/db/database.js';
import { findDueWork } from '../../store/jobs/queue.js';
import { Horizon } from './horizon.js';
import { START } from './position.js';
import type { Producer } from './producer.js';

// A sweep is a poll from the start of the queue, so it reads the index entries of finished jobs. When an old snapshot
// has let many of them pile up, sweeps are slow, and are made less often.
const REST_PER_SWEEP = 20;
// Most commits that make a job end within this time of when it is due. A sweep finds the jobs of later commits.
const LATE_COMMIT_MS = 100;

/** Finds due jobs that this process was not told of: retries, timers, replays and those of other replicas. */
export class Poller {
  readonly #producers: Producer[];
  readonly #sql: Sql;
  readonly #horizon = new Horizon();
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
    for (const { queue, position, positionWithoutKey } of this.#producers) {
      queue.requeueStale();
      position.beginPoll();
      positionWithoutKey?.beginPoll();
    }
    const startedAt = performance.now();
    // A replayed or requeued job is due in the past, and a commit can be late. So some polls start from the beginning.
    const sweeps = startedAt >= this.#nextSweepAt;
    const { due, ...snapshot } = await findDueWork(
      this.#sql,
      this.#producers.map(({ handler, position, positionWithoutKey }) => ({
        ...handler,
        fromDueAt: sweeps ? START : position.fromDueAt,
        readyFrom: sweeps ? START : positionWithoutKey?.fromDueAt,
      })),
    );
    if (sweeps) this.#nextSweepAt = startedAt + Math.min((performance.now() - startedAt) * REST_PER_SWEEP, 2_000);

    const { now } = snapshot;
    this.#horizon.follow(snapshot);
    const suspects = new Map<Producer, number>();
    for (const producer of this.#producers) {
      const own = due.filter(({ name }) => name === producer.handler.id);
      const dueTimes = (...states: string[]) =>
        own.filter(({ state }) => states.includes(state)).map(({ dueAt }) => dueAt);
      producer.position.polled(dueTimes('ready', 'front'), now - LATE_COMMIT_MS);
      // A sweep would come too late for a job without a serial key, since a newer job of that key could overtake it.
      producer.positionWithoutKey?.polled(dueTimes('ready'), this.#horizon.time);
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
