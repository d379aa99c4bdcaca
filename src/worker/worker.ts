import { performance } from 'node:perf_hooks';
// Not the global, which a test's fake timers replace.
import { setImmediate } from 'node:timers';
import type { Settings } from '../config.js';
import type { CheckedHandler } from '../handlers/check.js';
import { heartbeatMs, type Loop, repeat, stopLoops, until, within } from '../runtime/async.js';
import { isWatched } from '../runtime/watched.js';
import type { Database } from '../store/db/database.js';
import type { Commit, Dispatcher } from '../store/events/deliveries.js';
import { endRetryDelays } from '../store/jobs/replay.js';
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
import { Ticker } from './fetch/ticker.js';
import { CrashIsolator } from './recovery/crash-isolator.js';
import { leaseRenewal } from './recovery/lease-renewal.js';
import { rescueExpiredLeases } from './recovery/rescuer.js';
import { cutOffSilentQueries } from './recovery/silent-queries.js';
import { UnansweredClaims } from './recovery/unanswered-claims.js';
import { register } from './registration.js';

// LISTEN does not work through PgBouncer, so jobs from other replicas and retries are found by polling.
const POLL_MS = 200;
const IDLE_POLL_MS = 400;
// A worker counts as idle when it has had no job for this long.
const IDLE_AFTER_MS = 5_000;
const REQUEUE_MS = 3_000;

export interface WorkerOptions {
  handlers: CheckedHandler[];
  database: Database;
  settings: Pick<Settings, 'leaseSeconds' | 'maxBodyBytes'>;
  log: Logger;
  metrics: Metrics;
}

/** Runs this process's handlers. */
export class Worker {
  /** Only the test inbox moves this clock. */
  readonly clock = { aheadMs: 0 };
  readonly ticker: Ticker;
  readonly #handlers: CheckedHandler[];
  readonly #deps: WorkerDeps;
  readonly #producers: Producer[] = [];
  readonly #poller: Poller;
  readonly #isolator: CrashIsolator;
  #polling: Loop | undefined;
  #upkeep: Loop[] = [];

  constructor({ handlers, database, settings, log, metrics }: WorkerOptions) {
    const { leaseSeconds, maxBodyBytes } = settings;
    const logsMessages = isWatched() || database.embedded;
    this.#handlers = handlers;
    this.#deps = {
      database,
      clock: this.clock,
      log,
      logsMessages,
      tracksCalls: isWatched(),
      leaseSeconds,
      maxBodyBytes,
      completer: new Completer(database, log, metrics, leaseSeconds, logsMessages),
      connections: new Connections(database, handlers.length),
      unanswered: new UnansweredClaims(leaseSeconds),
      emitWriter: new EmitWriter(database.queue, this.dispatch, () => this.#wakeFor('app:'), log),
    };
    this.#poller = new Poller(this.#producers, database.queue);
    this.ticker = new Ticker(this.#producers, database.queue);
    this.#isolator = new CrashIsolator(this.#producers, this.#deps);
    startAtZero(metrics.attempts, {
      handler: handlers.map(({ name }) => name),
      outcome: ['done', 'failed', 'deferred', 'crashed', 'dead'],
    });
  }

  get idle(): boolean {
    return this.#producers.every((producer) => producer.idle);
  }

  /** It has a job now, or had one in the last few seconds. */
  get isActive(): boolean {
    const since = performance.now() - IDLE_AFTER_MS;
    return this.#producers.some(({ queue }) => queue.leased.size > 0 || queue.lastEndedAt > since);
  }

  async start(): Promise<void> {
    const { database, log, leaseSeconds } = this.#deps;
    await runSetups(this.#handlers, database, log);
    const { handlers, heartbeat } = await register(database, this.#handlers, { runs: true, leaseSeconds, log });
    // The developer has just edited the code, and wants to see the failed jobs run again.
    if (isWatched())
      await endRetryDelays(
        database.queue,
        handlers.map(({ id }) => id),
      );
    this.#producers.push(...handlers.map((handler) => new Producer(handler, this.#deps)));

    const everyMs = heartbeatMs(leaseSeconds);
    const leasedJobs = () => this.#producers.flatMap(({ queue }) => queue.leased.toArray());
    const renew = leaseRenewal(leasedJobs, this.#deps, everyMs);
    this.#polling = repeat(
      'poll for jobs',
      () => (this.isActive ? POLL_MS : IDLE_POLL_MS),
      log,
      () => this.poll(),
    );
    this.#upkeep = [
      heartbeat,
      repeat('renew leases', everyMs, log, renew),
      repeat('recover jobs', everyMs, log, async () => {
        await this.#deps.unanswered.requeue(database.queue, this.#deps.completer);
        await this.#deps.completer.streaks.reportSuccesses(database.queue);
        await cutOffSilentQueries(leasedJobs(), database.queue);
        return rescueExpiredLeases(this.#deps, renew);
      }),
    ];
  }

  /** Wakes the handlers that have jobs due. */
  async poll(): Promise<void> {
    const { suspects, now } = await this.#poller.poll();
    await this.ticker.tick(now + this.clock.aheadMs);
    await this.#isolator.isolate(suspects);
  }

  readonly dispatch: Dispatcher = async (deliveries, commit) => {
    const { offers, settle } = prepareDirectDispatch(this.#producers, deliveries, () => {
      this.#wakeFor('inbox:');
      // A part makes only its join's events `complete` and `changed`.
      for (const kind of new Set(deliveries.map(({ emitted }) => emitted?.join?.kind)))
        if (kind) this.#wakeFor(`app:${kind}.c`);
    });
    let committed: Commit | undefined;
    try {
      committed = await commit({ offers, leaseSeconds: this.#deps.leaseSeconds });
      return committed;
    } catch (error) {
      for (const { claim } of offers) this.#deps.unanswered.add(claim);
      throw error;
    } finally {
      // The sender gets its answer before any handler starts.
      setImmediate(settle, committed);
    }
  };

  /** Events whose types start with `prefix` were just stored, and their handlers need not wait for a poll. */
  #wakeFor(prefix: string): void {
    const matches = (type: string) =>
      type.startsWith(prefix) || (type.endsWith('*') && type !== '*' && prefix.startsWith(type.slice(0, -1)));
    for (const producer of this.#producers) {
      if (!producer.handler.cron && producer.handler.types.some(matches)) producer.wake();
    }
  }

  /** Gives running handlers `graceMs`, and then requeues their jobs. That does not count as an attempt. */
  async stop(graceMs: number): Promise<void> {
    this.#isolator.stop();
    const polled = this.#polling?.stop();
    for (const { queue } of this.#producers) queue.close();
    await until(() => this.idle, graceMs);
    await within(1_000, Promise.resolve(polled));
    for (const { queue } of this.#producers) for (const job of queue.leased.toArray()) job.attempt?.requeue();
    await until(() => this.idle, REQUEUE_MS);
    const { unanswered, database, completer } = this.#deps;
    await within(1_000, unanswered.requeue(database.queue, completer)).catch(() => {});
    await within(1_000, completer.streaks.reportSuccesses(database.queue)).catch(() => {});
    completer.close();
    await stopLoops(this.#upkeep);
  }
}
