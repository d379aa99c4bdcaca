// Not the global, which a test's fake timers replace.
import { setImmediate } from 'node:timers';
import type { Settings } from '../config.js';
import type { CheckedHandler } from '../handlers/check.js';
import { heartbeatMs, type Loop, repeat, stopLoops, until, within } from '../runtime/async.js';
import type { Database } from '../store/db/database.js';
import type { Commit, Dispatcher } from '../store/events/deliveries.js';
import type { Logger } from '../telemetry/log.js';
import { type Metrics, startAtZero } from '../telemetry/metrics.js';
import type { WorkerDeps } from './deps.js';
import { Completer } from './execute/completer.js';
import { Connections } from './execute/connections.js';
import { EmitWriter } from './execute/emit-writer.js';
import { runSetups } from './execute/setup.js';
import { prepareDirectDispatch } from './fetch/direct-dispatch.js';
import { Poller } from './fetch/poller.js';
import { Producer } from './fetch/producer.js';
import { CrashIsolator } from './recovery/crash-isolator.js';
import { leaseRenewal } from './recovery/lease-renewal.js';
import { rescueExpiredLeases } from './recovery/rescuer.js';
import { cutOffSilentQueries } from './recovery/silent-queries.js';
import { register } from './registration.js';

// LISTEN does not work through PgBouncer, so jobs from other replicas and retries are found by polling.
const POLL_MS = 200;
const RELEASE_MS = 3_000;

export interface WorkerOptions {
  handlers: CheckedHandler[];
  database: Database;
  settings: Pick<Settings, 'leaseSeconds' | 'maxBodyBytes'>;
  log: Logger;
  metrics: Metrics;
}

/** Runs this process's handlers. */
export class Worker {
  readonly #handlers: CheckedHandler[];
  readonly #deps: WorkerDeps;
  readonly #producers: Producer[] = [];
  readonly #poller: Poller;
  readonly #isolator: CrashIsolator;
  #polling: Loop | undefined;
  #upkeep: Loop[] = [];

  constructor({ handlers, database, settings: { leaseSeconds, maxBodyBytes }, log, metrics }: WorkerOptions) {
    this.#handlers = handlers;
    this.#deps = {
      database,
      log,
      leaseSeconds,
      maxBodyBytes,
      completer: new Completer(database, log, metrics, leaseSeconds),
      connections: new Connections(database.handlers, handlers.length),
      emitWriter: new EmitWriter(database.queue, this.dispatch, () => this.#wakeFor('app'), log),
    };
    this.#poller = new Poller(this.#producers, database.queue);
    this.#isolator = new CrashIsolator(this.#producers, this.#deps);
    startAtZero(metrics.attempts, {
      handler: handlers.map(({ name }) => name),
      outcome: ['done', 'failed', 'deferred', 'crashed', 'dead'],
    });
  }

  get idle(): boolean {
    return this.#producers.every((producer) => producer.idle);
  }

  async start(): Promise<void> {
    const { database, log, leaseSeconds } = this.#deps;
    await runSetups(this.#handlers, database, log);
    const { handlers, loops } = await register(database, this.#handlers, { runs: true, leaseSeconds, log });
    this.#producers.push(...handlers.map((handler) => new Producer(handler, this.#deps)));

    const everyMs = heartbeatMs(leaseSeconds);
    const heldJobs = () => this.#producers.flatMap(({ queue }) => queue.held.toArray());
    const renew = leaseRenewal(heldJobs, this.#deps, everyMs);
    this.#polling = repeat('poll for jobs', POLL_MS, log, () => this.poll());
    this.#upkeep = [
      ...loops,
      repeat('renew leases', everyMs, log, renew),
      repeat('rescue jobs', Math.min(everyMs, 1_000), log, () => rescueExpiredLeases(this.#deps, renew)),
      repeat('end silent queries', everyMs, log, () => cutOffSilentQueries(heldJobs(), database.queue)),
    ];
  }

  /** Wakes the handlers that have jobs due. */
  async poll(): Promise<void> {
    await this.#isolator.isolate(await this.#poller.poll());
  }

  readonly dispatch: Dispatcher = async (deliveries, commit) => {
    const { offers, settle } = prepareDirectDispatch(this.#producers, deliveries, () => this.#wakeFor('inbox'));
    let committed: Commit | undefined;
    try {
      committed = await commit({ offers, leaseSeconds: this.#deps.leaseSeconds });
      return committed;
    } finally {
      // Whoever waits for the commit, such as a sender, is answered before handlers start.
      setImmediate(settle, committed);
    }
  };

  /** Events of this source were just stored, and their handlers need not wait for a poll. */
  #wakeFor(source: 'app' | 'inbox'): void {
    for (const producer of this.#producers) {
      if (producer.handler.types.some((type) => type.startsWith(`${source}:`))) producer.wake();
    }
  }

  /** Gives running handlers `graceMs`, then frees their jobs without spending an attempt. */
  async stop(graceMs: number): Promise<void> {
    this.#isolator.stop();
    const polled = this.#polling?.stop();
    for (const { queue } of this.#producers) queue.close();
    await until(() => this.idle, graceMs);
    await within(1_000, Promise.resolve(polled));
    for (const { queue } of this.#producers) for (const job of queue.held.toArray()) job.attempt?.release();
    await until(() => this.idle, RELEASE_MS);
    this.#deps.completer.close();
    await stopLoops(this.#upkeep);
  }
}
