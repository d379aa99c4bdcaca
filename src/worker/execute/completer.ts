import { setTimeout as sleep } from 'node:timers/promises';
import { Batcher } from '../../runtime/batcher.js';
import { messageOf } from '../../runtime/user-error.js';
import { blamesARow, type Database } from '../../store/db/database.js';
import { finishJobs, type JobResult } from '../../store/jobs/queue.js';
import { type ErrorReport, loggable } from '../../telemetry/describe-error.js';
import type { Logger } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';

const RETRY_MS = 500;
const MAX_ENDINGS = 500;
// Nothing waits for a done job without a serial key, so those gather for this long between commits.
const REST_MS = 15;

const LINES = {
  failed: ['warn', 'attempt failed'],
  deferred: ['info', 'attempt deferred'],
  crashed: ['warn', 'attempt lost with its process'],
  dead: ['error', 'job died'],
} as const;

/** Puts the ends of attempts on record: in the database, the log and the metrics. */
export class Completer {
  readonly #prompt: Batcher<JobResult, void>;
  readonly #relaxed: Batcher<JobResult, void>;
  readonly #log: Logger;
  readonly #metrics: Metrics;
  readonly #patienceMs: number;
  readonly #showMessages: boolean;
  #closed = false;
  /** Attempts ended since the start. */
  count = 0;

  constructor(database: Database, log: Logger, metrics: Metrics, leaseSeconds: number) {
    this.#log = log;
    this.#metrics = metrics;
    this.#patienceMs = leaseSeconds * 1000;
    this.#showMessages = database.embedded || log.isLevelEnabled('debug');
    const shared = { blamesAnItem: blamesARow, maxInFlight: 1, eagerItems: MAX_ENDINGS, maxItems: MAX_ENDINGS };
    const write = (endings: JobResult[]) => this.#write(database, endings);
    this.#prompt = new Batcher({ ...shared, send: write });
    this.#relaxed = new Batcher({
      ...shared,
      async send(endings) {
        const written = await write(endings);
        if (endings.length < MAX_ENDINGS / 2) await sleep(REST_MS);
        return written;
      },
    });
  }

  /** Outlasts a short outage, which would otherwise make finished jobs run again. */
  async #write(database: Database, endings: JobResult[]): Promise<never[]> {
    const giveUpAt = Date.now() + this.#patienceMs;
    for (;;) {
      try {
        await finishJobs(database.queue, endings);
        return [];
      } catch (error) {
        if (this.#closed || Date.now() > giveUpAt || (endings.length > 1 && blamesARow(error))) throw error;
        await sleep(RETRY_MS);
      }
    }
  }

  tally(handler: string, outcome: string): void {
    this.count++;
    this.#metrics.attempts.inc({ handler, outcome });
  }

  /** Resolves once it is written, or given up: then the lease runs out and the job runs again. */
  record(ending: JobResult): Promise<void> {
    if (ending.outcome !== 'released') this.tally(ending.handler, ending.outcome);
    const batcher = ending.outcome === 'done' && !ending.keyed ? this.#relaxed : this.#prompt;
    return batcher.add(ending).catch((error) => {
      const { handler, eventId } = ending;
      this.#log.error({ handler, eventId, cause: messageOf(error) }, 'the end of an attempt could not be recorded');
    });
  }

  recordFailure(ending: JobResult, attempt: number, report: ErrorReport): Promise<void> {
    const { handler, eventId, outcome, delayMs } = ending;
    const [level, line] = LINES[outcome as keyof typeof LINES];
    this.#log[level](
      { handler, eventId, attempt, retryInMs: delayMs, error: loggable(report, this.#showMessages) },
      line,
    );
    return this.record(ending);
  }

  close(): void {
    this.#closed = true;
  }
}
