import type { Logger } from '../log.js';
import type { Metrics } from '../metrics.js';
import { type Loop, repeat, stopLoops, until, within } from '../repeat.js';
import type { Database } from '../store/database.js';
import type { Delivery } from '../store/deliveries.js';
import { findDueWork, vacuumJobs } from '../store/jobs.js';
import type { CheckedHandler } from './check-handlers.js';
import { Connections } from './connections.js';
import { recoverExpiredLeases } from './crashes.js';
import { Feeder } from './feeder.js';
import { type Handover, prepareHandover } from './handover.js';
import type { Lane } from './lane.js';
import { Ledger } from './ledger.js';
import { register } from './registration.js';
import { leaseRenewal } from './renewal.js';
import { runSetups } from './setup.js';
import { Trials } from './trials.js';
import type { Workshop } from './workshop.js';

// LISTEN does not work through PgBouncer, so jobs from other replicas and retries are found by polling.
const POLL_MS = 200;
const RELEASE_MS = 3_000;
// Autovacuum comes by once a minute at best, and until then every claim walks over the rows of finished jobs.
const JOBS_PER_VACUUM = 50_000;

/** Runs this process's handlers. */
export class Worker {
  readonly #handlers: CheckedHandler[];
  readonly #shop: Workshop;
  readonly #feeders: Map<string, Feeder>;
  readonly #lanes: Lane[];
  readonly #trials: Trials;
  #polling: Loop | undefined;
  #upkeep: Loop[] = [];

  constructor(handlers: CheckedHandler[], database: Database, log: Logger, metrics: Metrics, leaseSeconds: number) {
    const ledger = new Ledger(database, log, metrics, leaseSeconds);
    this.#handlers = handlers;
    this.#shop = {
      database,
      log,
      ledger,
      leaseSeconds,
      connections: new Connections(database.handlers, handlers.length),
    };
    this.#feeders = new Map(handlers.map((handler) => [handler.name, new Feeder(handler, this.#shop)]));
    this.#lanes = [...this.#feeders.values()].map(({ lane }) => lane);
    this.#trials = new Trials([...this.#feeders.values()], this.#shop);
  }

  get idle(): boolean {
    return [...this.#feeders.values()].every((feeder) => feeder.idle);
  }

  async start(): Promise<void> {
    const { database, log, ledger, leaseSeconds } = this.#shop;
    const tickMs = Math.min(3_000, leaseSeconds * 250);
    const renew = leaseRenewal(this.#lanes, this.#shop, tickMs);
    await runSetups(this.#handlers, database, log);
    const registration = await register(database.queue, this.#handlers, true, leaseSeconds, log);

    let vacuumedAt = 0;
    this.#polling = repeat('poll for jobs', POLL_MS, log, () => this.poll());
    this.#upkeep = [
      repeat('renew leases', tickMs, log, renew),
      registration,
      repeat('recover jobs', Math.min(tickMs, 1_000), log, () => recoverExpiredLeases(this.#shop, renew)),
      repeat('vacuum jobs', 1_000, log, async () => {
        if (ledger.count - vacuumedAt < JOBS_PER_VACUUM) return;
        vacuumedAt = ledger.count;
        await vacuumJobs(database.queue);
      }),
    ];
  }

  /** Wakes the handlers that have jobs due. */
  async poll(): Promise<void> {
    for (const lane of this.#lanes) lane.releaseStale();
    const suspects = new Map<Feeder, number>();
    for (const { name, state, crashes } of await findDueWork(this.#shop.database.queue, this.#handlers)) {
      const feeder = this.#feeders.get(name) as Feeder;
      if (state === 'suspect') suspects.set(feeder, crashes);
      else feeder.wake();
    }
    await this.#trials.hold(suspects);
  }

  handover(deliveries: Delivery[]): Handover {
    return prepareHandover(this.#feeders, deliveries, this.#wakeInboxHandlers);
  }

  #wakeInboxHandlers = (): void => {
    for (const feeder of this.#feeders.values()) {
      if (feeder.lane.handler.types.some((type) => type.startsWith('inbox:'))) feeder.wake();
    }
  };

  /** Gives running handlers `graceMs`, then frees their jobs without spending an attempt. */
  async stop(graceMs: number): Promise<void> {
    this.#trials.stop();
    const polled = this.#polling?.stop();
    for (const lane of this.#lanes) lane.close();
    await until(() => this.idle, graceMs);
    await within(1_000, Promise.resolve(polled));
    for (const lane of this.#lanes) for (const job of lane.held.toArray()) job.attempt?.release();
    await until(() => this.idle, RELEASE_MS);
    this.#shop.ledger.close();
    await stopLoops(this.#upkeep);
  }
}
