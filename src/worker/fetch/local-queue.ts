import type { CheckedHandler } from '../../handlers/check.js';
import { IndexedSet } from '../../runtime/indexed-set.js';
import { describeError } from '../../telemetry/describe-error.js';
import type { WorkerDeps } from '../deps.js';
import { Attempt, type Result } from '../execute/attempt.js';
import { endingOf, type Job } from '../job.js';
import { errorFields, verdictOn } from '../outcomes.js';

// A lane takes on as many jobs as it expects to start within this time, so a quick handler is not paced by round trips
// and a slow one leaves its backlog to other replicas.
const LOOKAHEAD_MS = 100;
const MAX_LOOKAHEAD_JOBS = 1_000;
// When that guess was wrong the job goes back, which also bounds how late a pause takes hold.
const MAX_QUEUED_MS = 500;
// A parsed body takes several times its size.
const MAX_BYTES = 48 * 2 ** 20;

/** One handler's jobs in this process: queued, running, or ended and not yet on record. */
export class LocalQueue {
  readonly handler: CheckedHandler;
  /** Every job whose lease this process must keep. */
  readonly held = new IndexedSet<Job>();
  readonly #deps: WorkerDeps;
  readonly #onRoom: (moreIsDue: boolean) => void;
  #queue: Job[] = [];
  #running = 0;
  #bytes = 0;
  #typicalMs = Infinity;
  #closures = 0;
  #reopenedAt = 0;

  constructor(handler: CheckedHandler, deps: WorkerDeps, onRoom: (moreIsDue: boolean) => void) {
    this.handler = handler;
    this.#deps = deps;
    this.#onRoom = onRoom;
  }

  get capacity(): number {
    const { concurrency } = this.handler;
    return concurrency + Math.min(MAX_LOOKAHEAD_JOBS, Math.floor((concurrency * LOOKAHEAD_MS) / this.#typicalMs));
  }

  get open(): boolean {
    return this.#closures === 0;
  }

  get hasFreeSlot(): boolean {
    return this.#running < this.handler.concurrency;
  }

  get room(): number {
    // Endings that the database is slow to take must not pile up without bound.
    if (!this.open || this.held.size > this.capacity + 2 * MAX_LOOKAHEAD_JOBS) return 0;
    return this.capacity - this.#running - this.#queue.length;
  }

  /** Enough is queued that a claim can wait until it has more to fetch. */
  get isStocked(): boolean {
    return this.#queue.length > (this.capacity - this.handler.concurrency) / 2;
  }

  get roomInBytes(): number {
    return MAX_BYTES - this.#bytes;
  }

  /** Gives back the queued jobs, and starts none until the returned function is called. */
  close(): () => void {
    this.#closures++;
    this.#releaseQueue(Infinity);
    return () => {
      this.#closures--;
      this.#reopenedAt = performance.now();
      this.#onRoom(true);
    };
  }

  /** `askedAt` is when the jobs were asked for. A pause may have begun since. */
  take(jobs: Job[], askedAt: number): void {
    const now = performance.now();
    this.#releaseQueue(now - MAX_QUEUED_MS);
    for (const job of jobs) {
      this.#hold(job, now);
      this.#queue.push(job);
    }
    if (!this.open || askedAt < this.#reopenedAt) this.#releaseQueue(Infinity);
    this.#startQueued(now);
  }

  /** Starts a job although the lane is closed. */
  runNow(job: Job): void {
    this.#hold(job, performance.now());
    this.#start(job);
  }

  releaseStale(): void {
    this.#releaseQueue(performance.now() - MAX_QUEUED_MS);
  }

  #hold(job: Job, now: number): void {
    job.arrivedAt = now;
    this.#bytes += job.event.body.length;
    this.held.add(job);
  }

  #releaseQueue(arrivedBefore: number): void {
    const oldest = this.#queue[0];
    if (!oldest || oldest.arrivedAt >= arrivedBefore) return;
    if (arrivedBefore !== Infinity) this.#typicalMs = Infinity;
    for (const job of this.#queue.splice(0))
      this.#finish(job, this.#deps.completer.record(endingOf(job, 'released')), true);
  }

  #startQueued(now: number): void {
    this.#releaseQueue(now - MAX_QUEUED_MS);
    while (this.hasFreeSlot) {
      const job = this.#queue.shift();
      if (!job) return;
      this.#start(job);
    }
  }

  #start(job: Job): void {
    this.#running++;
    const attempt = new Attempt(job, this.handler, this.#deps, this.#ended);
    job.attempt = attempt;
    void attempt.run();
  }

  // The slot is free now, not when the ending has been committed: waiting for that halves the rate.
  #ended = (job: Job, result: Result, ms: number): void => {
    this.#running--;
    job.attempt = undefined;
    this.#typicalMs = this.#typicalMs === Infinity ? ms : this.#typicalMs * 0.95 + ms * 0.05;
    const madeWorkDue = job.keyed || (result.kind !== 'returned' && result.kind !== 'committed');
    this.#finish(job, this.#record(job, result, Math.round(ms)), madeWorkDue);
    // A handler that throws at once ends inside `#start`, and starting the next one from here would grow the stack.
    if (result.kind === 'threw') queueMicrotask(this.#carryOn);
    else this.#carryOn();
  };

  #carryOn = (): void => {
    this.#startQueued(performance.now());
    this.#onRoom(false);
  };

  #finish(job: Job, recorded: Promise<void> | undefined, madeWorkDue: boolean): void {
    this.#bytes -= job.event.body.length;
    const forget = () => {
      this.held.delete(job);
      this.#onRoom(madeWorkDue);
    };
    if (recorded) void recorded.then(forget);
    else forget();
  }

  #record(job: Job, result: Result, ms: number): Promise<void> | undefined {
    const { completer, log } = this.#deps;
    const { handler, eventId } = job;
    switch (result.kind) {
      case 'returned':
        return completer.record(endingOf(job, 'done', ms));
      case 'released':
        return completer.record({ ...endingOf(job, 'released'), suspect: job.suspect });
      case 'committed':
        return void completer.tally(handler, 'done');
      case 'lost':
        return void log.warn({ handler, eventId }, 'attempt stopped: its job was taken over or cancelled');
      case 'threw': {
        const report = describeError(result.error);
        const verdict = verdictOn(result.error, this.handler, job, (message) => log.warn({ handler }, message));
        const reopen = verdict.pauseHandler ? this.close() : undefined;
        const ending = { ...endingOf(job, verdict.outcome, ms), ...verdict, ...errorFields(report) };
        return completer.recordFailure(ending, job.attempts + 1, report).then(reopen);
      }
    }
  }
}
