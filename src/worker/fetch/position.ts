export const START = '-infinity';

/**
 * The time before which a handler has no job to claim, as far as this process knows. Queries start there, since the
 * index before it is full of finished jobs whenever an old snapshot holds back vacuum.
 */
export class QueuePosition {
  #dueAt = 0;
  #latest = 0;
  /** The earliest rewind since the last poll was sent. That poll may not have seen the job that caused the rewind. */
  #rewoundTo = Infinity;

  get fromDueAt(): string {
    return new Date(this.#dueAt).toISOString();
  }

  beginPoll(): void {
    this.#rewoundTo = Infinity;
  }

  /** A job that the poll has not seen is expected to be due after `latest`. */
  polled(dueTimes: string[], latest: number): void {
    this.#latest = latest;
    this.#dueAt = Math.min(...dueTimes.map(Date.parse), this.#latest, this.#rewoundTo);
  }

  /** Moves past the jobs that a claim from `fromDueAt` took, unless a poll has found an earlier job meanwhile. */
  claimed(fromDueAt: string, lastDueAt: number): void {
    if (this.#dueAt >= Date.parse(fromDueAt)) this.#dueAt = Math.min(lastDueAt, this.#latest);
  }

  /** Call this when a job has gone back to its old place in the queue, or has been given its serial key. */
  rewindTo(dueAt: number): void {
    this.#dueAt = Math.min(this.#dueAt, dueAt);
    this.#rewoundTo = Math.min(this.#rewoundTo, dueAt);
  }
}
