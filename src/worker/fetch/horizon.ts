import type { Snapshot } from '../../store/jobs/queue.js';

/**
 * The time before which no new job can appear any more. A job is due from the moment its event was inserted, but only
 * shows when its transaction commits. For an app's transaction, that can be much later.
 */
export class Horizon {
  /** In milliseconds of the database's clock. */
  time = 0;
  /** The horizon moves to this snapshot once every transaction that had written by then has ended. */
  #awaited: Snapshot | undefined;

  follow(snapshot: Snapshot): void {
    for (const earlier of [this.#awaited, snapshot]) {
      this.#awaited = earlier;
      if (!earlier) continue;
      if (snapshot.oldestOpen < earlier.nextId) return;
      this.time = Math.floor(earlier.now);
    }
    this.#awaited = undefined;
  }
}
