import { performance } from 'node:perf_hooks';
// A test's fake timers replace the global `setTimeout`, but not this import.
import { setTimeout } from 'node:timers';
import type { IdentifiedHandler } from '../../handlers/identity.js';
import { inFreshContext } from '../../runtime/async-context.js';
import { IndexedSet } from '../../runtime/indexed-set.js';
import { earliestOf } from '../../store/db/ids.js';
import type { WorkerDeps } from '../deps.js';
import { Attempt, type JobResult } from '../execute/attempt.js';
import { recordRequeue, recordResult } from '../execute/results.js';
import type { Job } from '../job.js';
import { concurrencyAfterDeadlock, nextBatchSize } from '../outcomes.js';
import type { RateLimiter } from './rate-limiter.js';

// The queue takes as many jobs as it expects to start within this time. So a quick handler does not wait for a round
// trip between jobs, and a slow handler leaves its backlog to other replicas.
const LOOKAHEAD_MS = 100;
// A quiet partition's job waits behind the jobs that are queued here.
const PARTITION_LOOKAHEAD_MS = 20;
const MAX_LOOKAHEAD_JOBS = 2_000;
// A job that has waited here for this long is requeued in the database. This also limits how late a pause takes effect.
const MAX_QUEUED_MS = 500;
// A parsed body takes several times its size.
const MAX_BYTES = 48 * 2 ** 20;

/** Tells the producer that the queue has room. With `dueAt`, a job may have come due at that time or later. */
type OnRoom = (dueAt?: number) => void;

/** One handler's jobs in this process: queued, running, or ended and not yet written to the database. */
export class LocalQueue {
  /** Every job whose lease this process must keep. */
  readonly leased = new IndexedSet<Job>();
  /** The most jobs that the next call gets. */
  batchSize: number;
  /** When a call last ended, on the clock of `performance.now()`. */
  lastEndedAt = -Infinity;
  readonly #handler: IdentifiedHandler;
  readonly #deps: WorkerDeps;
  readonly #limiter: RateLimiter | undefined;
  readonly #onRoom: OnRoom;
  #queue: Job[] = [];
  #calls = 0;
  #bytes = 0;
  #typicalMs = Infinity;
  #closures = 0;
  #restsUntil = 0;
  #deadlockedAt: number | undefined;
  #reopenedAt = 0;

  constructor(handler: IdentifiedHandler, deps: WorkerDeps, limiter: RateLimiter | undefined, onRoom: OnRoom) {
    this.#handler = handler;
    this.#deps = deps;
    this.#limiter = limiter;
    this.#onRoom = onRoom;
    this.batchSize = handler.batchSize ?? 1;
  }

  get #concurrency(): number {
    const { concurrency } = this.#handler;
    if (this.#deadlockedAt === undefined) return concurrency;
    return concurrencyAfterDeadlock(concurrency, performance.now() - this.#deadlockedAt);
  }

  get #lookahead(): number {
    const aheadMs = this.#handler.partition ? PARTITION_LOOKAHEAD_MS : LOOKAHEAD_MS;
    const calls = Math.floor((this.#concurrency * aheadMs) / this.#typicalMs);
    return Math.min(MAX_LOOKAHEAD_JOBS, calls * this.batchSize);
  }

  get open(): boolean {
    return this.#closures === 0;
  }

  get queued(): number {
    return this.#queue.length;
  }

  get #hasFreeSlot(): boolean {
    return this.#calls < this.#concurrency;
  }

  /** Whether the caller may use `runNow`. A closed queue allows that, but a resting queue does not. */
  get canRunNow(): boolean {
    return this.#hasFreeSlot && performance.now() >= this.#restsUntil;
  }

  get room(): number {
    const { concurrency, batchSize = 1 } = this.#handler;
    // If the database is slow to store results, they must not pile up without limit.
    if (!this.open || this.leased.size > concurrency * batchSize + 3 * MAX_LOOKAHEAD_JOBS) return 0;
    return (this.#concurrency - this.#calls) * this.batchSize + this.#lookahead - this.#queue.length;
  }

  /** Enough is queued that a claim can wait until it has more to fetch. */
  get isStocked(): boolean {
    return this.#queue.length > this.#lookahead / 2;
  }

  get roomInBytes(): number {
    return MAX_BYTES - this.#bytes;
  }

  /** Gives back the queued jobs, and starts none until the returned function is called. */
  close(): () => void {
    this.#closures++;
    this.#requeueAll();
    return () => {
      this.#closures--;
      this.#reopenedAt = performance.now();
      this.#onRoom(Infinity);
    };
  }

  /** Starts no call for `ms`, so that other replicas can take the handler's jobs. */
  #rest(ms: number): void {
    this.#restsUntil = performance.now() + ms;
    setTimeout(this.close(), ms).unref();
  }

  /**
   * `askedAt` is when the jobs were asked for, and a pause may have begun since. Jobs that were claimed `atInsert`
   * count as leased from `askedAt`, because their commit can stall after it has started their leases.
   * Jobs that might not start before `startBy` are requeued.
   */
  take(jobs: Job[], askedAt: number, atInsert: boolean, startBy = Infinity): void {
    const now = performance.now();
    this.requeueStale(now);
    for (const job of jobs) {
      this.#addLeased(job, atInsert ? askedAt : now);
      this.#queue.push(job);
    }
    if (!this.open || askedAt < this.#reopenedAt || now + MAX_QUEUED_MS > startBy) this.#requeueAll();
    this.#startQueued(now);
  }

  /** Starts one call although the queue is closed. The jobs that do not fit in that call are requeued. */
  runNow(jobs: Job[], startBy: number): void {
    for (const job of jobs) this.#addLeased(job, performance.now());
    const size = performance.now() > startBy ? 0 : this.#sizeOfCall(jobs);
    if (size < jobs.length) this.#requeue(jobs.slice(size));
    if (size > 0) this.#start(jobs.slice(0, size));
  }

  requeueStale(now = performance.now()): void {
    if ((this.#queue[0]?.leasedSince ?? now) >= now - MAX_QUEUED_MS) return;
    this.#typicalMs = Infinity;
    this.#requeueAll();
  }

  #addLeased(job: Job, since: number): void {
    job.leasedSince = since;
    this.#bytes += job.event.body.length;
    this.leased.add(job);
  }

  #requeueAll(): void {
    if (this.#queue.length > 0) this.#requeue(this.#queue.splice(0));
  }

  #requeue(jobs: Job[]): void {
    this.#finish(jobs, recordRequeue(jobs, this.#deps), true);
  }

  #startQueued(now: number): void {
    this.requeueStale(now);
    while (this.#hasFreeSlot && this.#queue.length > 0) this.#start(this.#nextCall());
  }

  #nextCall(): Job[] {
    if (this.batchSize === 1) return [this.#queue.shift() as Job];
    return this.#queue.splice(0, this.#sizeOfCall(this.#queue));
  }

  /** How many of these jobs, from the first, can share a call. */
  #sizeOfCall(jobs: Job[]): number {
    let size = 0;
    let limit = this.batchSize;
    for (const { history } of jobs) {
      limit = Math.min(limit, history.batchLimit ?? limit);
      if (size >= limit) break;
      size++;
    }
    return size;
  }

  #start(jobs: Job[]): void {
    if (!this.#limiter) this.#run(jobs);
    else if (!this.#limiter.tryStart(() => this.#run(jobs))) this.#requeue(jobs);
  }

  #run(jobs: Job[]): void {
    this.#calls++;
    inFreshContext(() => new Attempt(jobs, this.#handler, this.#deps, this.#ended).run());
  }

  // The slot is free as soon as the call ends. Waiting until the result is committed would halve the rate.
  #ended = (attempt: Attempt, result: JobResult, ms: number): void => {
    const { jobs } = attempt;
    this.#calls--;
    this.#typicalMs = this.#typicalMs === Infinity ? ms : this.#typicalMs * 0.95 + ms * 0.05;
    if (attempt.hadDeadlock && this.#handler.batchSize) this.#deadlockedAt = performance.now();
    const { outcome, pauses, restMs, recorded } = recordResult(attempt, result, ms, this.#deps);
    const failed = outcome === 'split' || outcome === 'failed' || outcome === 'dead';
    if (failed || outcome === 'done')
      this.batchSize = nextBatchSize(this.batchSize, this.#handler.batchSize ?? 1, jobs.length, failed);
    if (restMs) this.#rest(restMs);
    const reopen = pauses ? this.close() : undefined;
    this.#finish(
      jobs,
      reopen ? recorded?.then(reopen) : recorded,
      outcome !== 'done' || (jobs[0] as Job).history.hasSerialKey,
    );
    // A handler that throws at once ends inside `#run`, and starting the next one from here would grow the stack.
    if (result.kind === 'threw') queueMicrotask(this.#carryOn);
    else this.#carryOn();
  };

  #carryOn = (): void => {
    this.lastEndedAt = performance.now();
    this.#startQueued(this.lastEndedAt);
    this.#onRoom();
  };

  #finish(jobs: Job[], recorded: Promise<unknown> | undefined, madeWorkDue: boolean): void {
    for (const job of jobs) this.#bytes -= job.event.body.length;
    const forget = () => {
      for (const job of jobs) this.leased.delete(job);
      if (madeWorkDue) this.#onRoom(earliestOf(jobs.map(({ eventId }) => eventId)));
      // A partition that was at its concurrency has kept its place in the queue.
      else this.#onRoom(this.#handler.partition?.concurrency ? Infinity : undefined);
    };
    if (recorded) void recorded.then(forget);
    else forget();
  }
}
