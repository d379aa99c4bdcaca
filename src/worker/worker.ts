import type { CheckedHandler } from '../handlers/check.js';
import { heartbeatMs, type Loop, repeat, stopLoops, until, within } from '../runtime/async.js';
import type { Database } from '../store/db/database.js';
import type { Delivery } from '../store/events/deliveries.js';
import { findDueWork, vacuumJobs } from '../store/jobs/queue.js';
import type { Logger } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { WorkerDeps } from './deps.js';
import { Completer } from './execute/completer.js';
import { Connections } from './execute/connections.js';
import { runSetups } from './execute/setup.js';
import { type DirectDispatch, prepareDirectDispatch } from './fetch/direct-dispatch.js';
import type { LocalQueue } from './fetch/local-queue.js';
import { Producer } from './fetch/producer.js';
import { CrashIsolator } from './recovery/crash-isolator.js';
import { leaseRenewal } from './recovery/lease-renewal.js';
import { recoverExpiredLeases } from './recovery/rescuer.js';
import { register } from './registration.js';

// LISTEN does not work through PgBouncer, so jobs from other replicas and retries are found by polling.
const POLL_MS = 200;
const RELEASE_MS = 3_000;
// Autovacuum comes by once a minute at best, and until then every claim walks over the rows of finished jobs.
const JOBS_PER_VACUUM = 50_000;

/** Runs this process's handlers. */
export class Worker {
  readonly #handlers: CheckedHandler[];
  readonly #deps: WorkerDeps;
  readonly #producers: Map<string, Producer>;
  readonly #lanes: LocalQueue[];
  readonly #isolator: CrashIsolator;
  #polling: Loop | undefined;
  #upkeep: Loop[] = [];

  constructor(handlers: CheckedHandler[], database: Database, log: Logger, metrics: Metrics, leaseSeconds: number) {
    const completer = new Completer(database, log, metrics, leaseSeconds);
    this.#handlers = handlers;
    this.#deps = {
      database,
      log,
      completer,
      leaseSeconds,
      connections: new Connections(database.handlers, handlers.length),
    };
    this.#producers = new Map(handlers.map((handler) => [handler.name, new Producer(handler, this.#deps)]));
    this.#lanes = [...this.#producers.values()].map(({ lane }) => lane);
    this.#isolator = new CrashIsolator([...this.#producers.values()], this.#deps);
  }

  get idle(): boolean {
    return [...this.#producers.values()].every((producer) => producer.idle);
  }

  async start(): Promise<void> {
    const { database, log, completer, leaseSeconds } = this.#deps;
    const tickMs = heartbeatMs(leaseSeconds);
    const renew = leaseRenewal(this.#lanes, this.#deps, tickMs);
    await runSetups(this.#handlers, database, log);
    const registration = await register(database.queue, this.#handlers, true, leaseSeconds, log);

    let vacuumedAt = 0;
    this.#polling = repeat('poll for jobs', POLL_MS, log, () => this.poll());
    this.#upkeep = [
      repeat('renew leases', tickMs, log, renew),
      registration,
      repeat('recover jobs', Math.min(tickMs, 1_000), log, () => recoverExpiredLeases(this.#deps, renew)),
      repeat('vacuum jobs', 1_000, log, async () => {
        if (completer.count - vacuumedAt < JOBS_PER_VACUUM) return;
        vacuumedAt = completer.count;
        await vacuumJobs(database.queue);
      }),
    ];
  }

  /** Wakes the handlers that have jobs due. */
  async poll(): Promise<void> {
    for (const lane of this.#lanes) lane.releaseStale();
    const suspects = new Map<Producer, number>();
    for (const { name, state, crashes } of await findDueWork(this.#deps.database.queue, this.#handlers)) {
      const producer = this.#producers.get(name) as Producer;
      if (state === 'suspect') suspects.set(producer, crashes);
      else producer.wake();
    }
    await this.#isolator.hold(suspects);
  }

  dispatch(deliveries: Delivery[]): DirectDispatch {
    return prepareDirectDispatch(this.#producers, deliveries, this.#wakeInboxHandlers);
  }

  #wakeInboxHandlers = (): void => {
    for (const producer of this.#producers.values()) {
      if (producer.lane.handler.types.some((type) => type.startsWith('inbox:'))) producer.wake();
    }
  };

  /** Gives running handlers `graceMs`, then frees their jobs without spending an attempt. */
  async stop(graceMs: number): Promise<void> {
    this.#isolator.stop();
    const polled = this.#polling?.stop();
    for (const lane of this.#lanes) lane.close();
    await until(() => this.idle, graceMs);
    await within(1_000, Promise.resolve(polled));
    for (const lane of this.#lanes) for (const job of lane.held.toArray()) job.attempt?.release();
    await until(() => this.idle, RELEASE_MS);
    this.#deps.completer.close();
    await stopLoops(this.#upkeep);
  }
}
