import { randomUUID } from 'node:crypto';
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { CheckedHandler } from '../../handlers/check.js';
import { messageOf } from '../../runtime/user-error.js';
import type { ClaimOffer, Delivery } from '../../store/events/deliveries.js';
import { type ClaimRequest, claimJobs } from '../../store/jobs/queue.js';
import type { WorkerDeps } from '../deps.js';
import { type Job, toJob } from '../job.js';
import { LocalQueue } from './local-queue.js';
import { keyOldestJobs } from './serial-keys.js';

const MAX_JOBS_PER_CLAIM = 500;
// Bodies come back as hex, at twice their size.
const MAX_BYTES_PER_CLAIM = 8 * 2 ** 20;

export interface Reservation {
  offer: ClaimOffer;
  /** Must be called, with the jobs that were born claimed, if any. */
  settle(jobs: Job[]): void;
}

/** Keeps one lane supplied, by claiming jobs and by offering its room to intake. */
export class Producer {
  readonly lane: LocalQueue;
  readonly #handler: CheckedHandler;
  readonly #deps: WorkerDeps;
  #reserved = 0;
  #reservedBytes = 0;
  #claimWanted = false;
  #keyingWanted = false;
  #claiming: { maxJobs: number; done: Promise<void> } | undefined;
  #keying = false;
  #scheduled = false;

  constructor(handler: CheckedHandler, deps: WorkerDeps) {
    this.#handler = handler;
    this.#deps = deps;
    this.lane = new LocalQueue(handler, deps, (moreIsDue) => {
      this.#claimWanted ||= moreIsDue;
      this.#schedule();
    });
  }

  /** Nothing is held, and nothing is on its way. */
  get idle(): boolean {
    return this.lane.held.size === 0 && this.#reserved === 0 && !this.#keying;
  }

  /** Says that jobs may be due. */
  wake(): void {
    this.#claimWanted = true;
    this.#keyingWanted = this.#handler.code.serialKey !== undefined;
    this.#schedule();
  }

  /** Sets room aside for the first deliveries of a batch that is about to be committed. */
  reserve(deliveries: Delivery[]): Reservation | undefined {
    if (this.#handler.code.serialKey) return undefined;
    const room = Math.min(this.lane.room - this.#reserved, deliveries.length);
    const roomInBytes = this.lane.roomInBytes - this.#reservedBytes;
    let upto = 0;
    let bytes = 0;
    while (upto < room && bytes < roomInBytes) bytes += (deliveries[upto++] as Delivery).body.length;
    if (upto === 0) return undefined;

    const { name, pattern } = this.#handler;
    const earlier = this.#claiming;
    const deliver = this.#setAside(upto, bytes);
    return {
      offer: { handler: name, pattern, claim: randomUUID(), upto, claiming: earlier?.maxJobs ?? 0 },
      settle: (jobs) => (earlier ? void earlier.done.then(() => deliver(jobs)) : deliver(jobs)),
    };
  }

  #setAside(count: number, bytes: number): (jobs: Job[]) => void {
    const askedAt = performance.now();
    this.#reserved += count;
    this.#reservedBytes += bytes;
    return (jobs) => {
      this.#reserved -= count;
      this.#reservedBytes -= bytes;
      this.lane.take(jobs, askedAt);
      this.#schedule();
    };
  }

  // Later in this turn of the event loop, so that jobs which end together are replaced by one claim.
  #schedule(): void {
    if (this.#scheduled || !(this.#claimWanted || this.#keyingWanted)) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      if (this.#keyingWanted && !this.#keying && this.lane.open) void this.#key();
      this.#claimIfRoom();
    });
  }

  #claimIfRoom(): void {
    if (!this.#claimWanted || this.#claiming || this.lane.isStocked) return;
    const maxJobs = Math.min(this.lane.room - this.#reserved, MAX_JOBS_PER_CLAIM);
    const maxBytes = Math.min(this.lane.roomInBytes - this.#reservedBytes, MAX_BYTES_PER_CLAIM);
    if (maxJobs <= 0 || maxBytes <= 0) return;
    this.#claimWanted = false;
    const deliver = this.#setAside(maxJobs, maxBytes);
    // A handler that has dropped its serialKey still has to finish the jobs that were given one.
    const states: ClaimRequest['states'] = this.#handler.code.serialKey ? ['front'] : ['ready', 'front'];
    const done = this.claim({ states, maxJobs, maxBytes }).then(async (jobs) => {
      const bytes = jobs.reduce((sum, job) => sum + job.event.body.length, 0);
      this.#claiming = undefined;
      if (jobs.length === maxJobs || bytes >= maxBytes) {
        // The database finds the next jobs while these run.
        this.#claimWanted = true;
        this.#claimIfRoom();
        await nextTurn();
      }
      deliver(jobs);
    });
    this.#claiming = { maxJobs, done };
  }

  /** If it fails, the next poll asks again and reports the database's state. */
  async claim(request: Omit<ClaimRequest, 'claim' | 'leaseSeconds'>): Promise<Job[]> {
    const { database, leaseSeconds } = this.#deps;
    try {
      const jobs = await claimJobs(database.queue, this.#handler, { ...request, claim: randomUUID(), leaseSeconds });
      return jobs.map((job) => toJob(job));
    } catch (error) {
      this.#report(error);
      return [];
    }
  }

  async #key(): Promise<void> {
    this.#keying = true;
    this.#keyingWanted = false;
    try {
      const { keyed, more } = await keyOldestJobs(this.#handler, this.#deps);
      this.#claimWanted ||= keyed > 0;
      this.#keyingWanted ||= more;
    } catch (error) {
      this.#report(error);
    }
    this.#keying = false;
    this.#schedule();
  }

  #report(error: unknown): void {
    this.#deps.log.warn({ handler: this.#handler.name, cause: messageOf(error) }, 'jobs could not be fetched');
  }
}
