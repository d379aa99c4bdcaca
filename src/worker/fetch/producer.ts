import { randomUUID } from 'node:crypto';
import { performance } from 'node:perf_hooks';
import { setImmediate } from 'node:timers';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { IdentifiedHandler } from '../../handlers/identity.js';
import { inFreshContext } from '../../runtime/async-context.js';
import { messageOf } from '../../runtime/user-error.js';
import { earliestOf } from '../../store/db/ids.js';
import { toStored } from '../../store/db/text.js';
import type { ClaimOffer, Delivery } from '../../store/events/deliveries.js';
import { type ClaimRequest, claimJobs } from '../../store/jobs/queue.js';
import type { WorkerDeps } from '../deps.js';
import { type Job, toJob } from '../job.js';
import { LocalQueue } from './local-queue.js';
import { PartitionClaims } from './partition-claims.js';
import { QueuePosition, START } from './position.js';
import { RateLimiter } from './rate-limiter.js';
import { keyOldestJobs } from './serial-keys.js';

const MAX_JOBS_PER_CLAIM = 1_000;
// Bodies come back as hex, at twice their size.
const MAX_BYTES_PER_CLAIM = 8 * 2 ** 20;

const NOTHING_CLAIMED = { jobs: [], more: false, startBy: Infinity };

export interface Reservation {
  offer: ClaimOffer;
  /** Must be called, with the jobs that were claimed at insert, if any. */
  fill(jobs: Job[]): void;
}

/** Keeps one handler's local queue supplied, by claiming jobs and by offering its room to commits of new events. */
export class Producer {
  readonly handler: IdentifiedHandler;
  readonly queue: LocalQueue;
  readonly position = new QueuePosition();
  /** Set if each job must get a serial key or a partition before it can be claimed. It is for the jobs that lack theirs. */
  readonly positionWithoutKey: QueuePosition | undefined;
  readonly #deps: WorkerDeps;
  readonly #limiter: RateLimiter | undefined;
  readonly #partitions: PartitionClaims | undefined;
  readonly #types: RegExp;
  #reserved = 0;
  #reservedBytes = 0;
  #claimWanted = false;
  #keyingWanted = false;
  #claiming: { maxJobs: number; done: Promise<void> } | undefined;
  #keying = false;
  #scheduled = false;

  constructor(handler: IdentifiedHandler, deps: WorkerDeps) {
    const { id, rateLimit, partition } = handler;
    this.handler = handler;
    this.#deps = deps;
    this.#types = new RegExp(handler.pattern);
    this.#limiter = rateLimit && new RateLimiter(id, rateLimit, deps.database.queue, () => this.wake());
    this.#partitions = partition && new PartitionClaims(handler, partition, deps.database.queue, () => this.wake());
    this.positionWithoutKey = handler.hasSerialKey || partition ? new QueuePosition() : undefined;
    this.queue = new LocalQueue(handler, deps, this.#limiter, (dueAt) => {
      if (dueAt !== undefined) {
        this.position.rewindTo(dueAt);
        // A requeued job has given up its partition, but keeps its serial key.
        if (partition) this.positionWithoutKey?.rewindTo(dueAt);
        this.#claimWanted = true;
      }
      this.#schedule();
    });
  }

  get #needsKeys(): boolean {
    return this.positionWithoutKey !== undefined;
  }

  /** The handler has no job in this process, and none is being fetched. */
  get idle(): boolean {
    return (
      this.queue.leased.size === 0 &&
      this.#reserved === 0 &&
      !this.#keying &&
      this.#limiter?.idle !== false &&
      this.#partitions?.idle !== false
    );
  }

  get isRateLimited(): boolean {
    return this.#limiter?.isExhausted ?? false;
  }

  /** Says that jobs may be due. */
  wake(): void {
    this.#claimWanted = true;
    this.#keyingWanted = this.#needsKeys;
    this.#schedule();
  }

  /** Sets room aside for this handler's first jobs in a batch that is about to be committed. */
  reserve(deliveries: Delivery[]): Reservation | undefined {
    if (this.#needsKeys || this.#limiter) return undefined;
    const room = this.queue.room - this.#reserved;
    const roomInBytes = this.queue.roomInBytes - this.#reservedBytes;
    let upto = 0;
    let count = 0;
    let bytes = 0;
    while (upto < deliveries.length && count < room && bytes < roomInBytes) {
      const { parsed, body, emitted } = deliveries[upto++] as Delivery;
      if (!('type' in parsed) || emitted?.delayMs || !this.#types.test(toStored(parsed.type))) continue;
      count++;
      bytes += body.length;
    }
    if (count === 0) return undefined;

    const { id, pattern } = this.handler;
    const { fromDueAt } = this.position;
    const earlier = this.#claiming;
    const deliver = this.#setAside(count, bytes, { atInsert: true });
    return {
      offer: { handler: id, pattern, claim: randomUUID(), upto, claiming: earlier?.maxJobs ?? 0, fromDueAt },
      fill: (jobs) => (earlier ? void earlier.done.then(() => deliver(jobs)) : deliver(jobs)),
    };
  }

  /** Starts one call of up to `maxJobs` suspects although the queue is closed. `prepare` runs between claim and start. */
  async runSuspects(maxJobs: number, prepare: (jobs: Job[]) => Promise<void>): Promise<Job[]> {
    const arrived = this.#setAside(maxJobs, 0);
    const { jobs, startBy } = await this.#claim(['suspect'], maxJobs, MAX_BYTES_PER_CLAIM);
    for (const job of jobs) job.suspect = true;
    if (jobs.length > 0) {
      await prepare(jobs);
      this.queue.runNow(jobs, startBy);
      this.#partitions?.follow(jobs);
    }
    arrived([]);
    return jobs;
  }

  #setAside(count: number, bytes: number, { atInsert = false } = {}): (jobs: Job[], startBy?: number) => void {
    const askedAt = performance.now();
    this.#reserved += count;
    this.#reservedBytes += bytes;
    return (jobs, startBy) => {
      this.#reserved -= count;
      this.#reservedBytes -= bytes;
      this.queue.take(jobs, askedAt, atInsert, startBy);
      this.#schedule();
    };
  }

  // Later in this turn of the event loop, so that jobs which end together are replaced by one claim.
  #schedule(): void {
    this.#limiter?.keepOnly(this.queue.queued + this.#reserved);
    this.#partitions?.reportStarts((job) => this.queue.leased.has(job));
    if (this.#scheduled || !(this.#claimWanted || this.#keyingWanted)) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      if (this.#keyingWanted && !this.#keying && this.queue.open) void this.#key();
      this.#claimIfRoom();
    });
  }

  #claimIfRoom(): void {
    if (!this.#claimWanted || this.#claiming || this.queue.isStocked) return;
    const maxJobs = Math.min(this.queue.room - this.#reserved, Math.max(MAX_JOBS_PER_CLAIM, this.queue.batchSize));
    const maxBytes = Math.min(this.queue.roomInBytes - this.#reservedBytes, MAX_BYTES_PER_CLAIM);
    if (maxJobs <= 0 || maxBytes <= 0) return;
    this.#claimWanted = false;
    const deliver = this.#setAside(maxJobs, maxBytes);
    // A handler that has dropped its serialKey still has to finish the jobs that were given one.
    const states: ClaimRequest['states'] = this.#needsKeys ? ['front'] : ['ready', 'front'];
    const done = this.#claim(states, maxJobs, maxBytes).then(async ({ jobs, more, startBy }) => {
      this.#claiming = undefined;
      if (more) {
        // The database finds the next jobs while these run.
        this.#claimWanted = true;
        this.#claimIfRoom();
        await nextTurn();
      }
      deliver(jobs, startBy);
      this.#partitions?.follow(jobs);
      this.#schedule();
    });
    this.#claiming = { maxJobs, done };
  }

  /** `more` says that more jobs may be due. If the claim fails, the next poll asks again. */
  async #claim(
    states: ClaimRequest['states'],
    wanted: number,
    maxBytes: number,
  ): Promise<{ jobs: Job[]; more: boolean; startBy: number }> {
    const { database, leaseSeconds } = this.#deps;
    const { batchSize } = this.queue;
    const claim = randomUUID();
    try {
      const calls = await this.#limiter?.acquire(Math.ceil(wanted / batchSize));
      if (calls === 0) return NOTHING_CLAIMED;
      const maxJobs = Math.min(wanted, (calls ?? wanted) * batchSize);
      const fromDueAt = states[0] === 'suspect' ? START : this.position.fromDueAt;
      const inOrderFrom = this.handler.hasSerialKey ? this.positionWithoutKey?.fromDueAt : undefined;
      const request = { states, fromDueAt, inOrderFrom, claim, maxJobs, maxBytes, leaseSeconds };
      const { claimed, startBy } = this.#partitions
        ? await this.#partitions.claim(request)
        : { claimed: await claimJobs(database.queue, this.handler, request), startBy: Infinity };

      const last = claimed.at(-1);
      if (last && states[0] === 'ready' && !last.history.hasSerialKey) this.position.claimed(fromDueAt, last.dueAt);
      const bytes = claimed.reduce((sum, { event }) => sum + event.body.length, 0);
      const jobs = claimed.map(({ event, history }) => toJob(this.handler.id, claim, event, history));
      // A claim gives each partition only its share, so a short claim does not show that no job is left.
      const more = this.#partitions ? jobs.length > 0 : jobs.length === wanted || bytes >= maxBytes;
      return { jobs, more, startBy };
    } catch (error) {
      this.#deps.unanswered.add(claim, states[0] === 'suspect');
      this.#report(error);
      return NOTHING_CLAIMED;
    }
  }

  async #key(): Promise<void> {
    this.#keying = true;
    this.#keyingWanted = false;
    try {
      const { fromDueAt } = this.positionWithoutKey as QueuePosition;
      const { eventIds, more } = await inFreshContext(() => keyOldestJobs(this.handler, fromDueAt, this.#deps));
      this.position.rewindTo(earliestOf(eventIds));
      this.#claimWanted ||= eventIds.length > 0;
      this.#keyingWanted ||= more;
    } catch (error) {
      this.#report(error);
    }
    this.#keying = false;
    this.#schedule();
  }

  #report(error: unknown): void {
    this.#deps.log.warn({ handler: this.handler.name, cause: messageOf(error) }, 'jobs could not be fetched');
  }
}
