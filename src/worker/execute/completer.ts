import { setTimeout as sleep } from 'node:timers/promises';
import { Batcher } from '../../runtime/batcher.js';
import { messageOf } from '../../runtime/user-error.js';
import { blamesARow, type Database, type Sql } from '../../store/db/database.js';
import type { UnreadableError } from '../../store/encryption/keyring.js';
import { applyOutcomes, type Completion, completeJobs, type JobUpdate } from '../../store/jobs/finish.js';
import { type ErrorReport, errorForLog, summaryOf } from '../../telemetry/describe-error.js';
import type { Logger } from '../../telemetry/log.js';
import type { Metrics } from '../../telemetry/metrics.js';
import { FailureStreaks } from './failure-streaks.js';

const RETRY_MS = 500;
const MAX_JOBS = 1_000;
// No job waits for the completion of a job without a serial key or partition. So those completions gather for this long
// between commits.
const REST_MS = 15;

const LINES = {
  failed: ['warn', 'attempt failed'],
  deferred: ['info', 'attempt deferred'],
  crashed: ['warn', 'attempt lost with its process'],
  dead: ['error', 'job died'],
} as const;

export interface FailureDetails {
  /** What users call the handler. */
  name: string;
  /** The event's type. */
  type: string;
  attempt: number;
  report: ErrorReport;
  /** What is stored with the attempt. The default is the report's message. */
  storedMessage?: string;
  /** What the attempt wrote to `ctx.log`. */
  log?: string | undefined;
  /** The attempt's lease ran out. */
  wasLost?: boolean;
  ms?: number;
  logFields?: object | undefined;
}

/**
 * Records the ends of attempts in the database, the log and the metrics. Its promises resolve when a write is done or
 * given up. If a write is given up, the job's lease runs out and the job runs again.
 */
export class Completer {
  readonly streaks = new FailureStreaks();
  readonly #awaited: Batcher<Completion, void>;
  readonly #others: Batcher<Completion, void>;
  readonly #updates: Batcher<JobUpdate, void>;
  readonly #database: Database;
  readonly #log: Logger;
  readonly #metrics: Metrics;
  readonly #patienceMs: number;
  readonly #logsMessages: boolean;
  readonly #missingKeyIds = new Set<string | undefined>();
  #closed = false;

  constructor(database: Database, log: Logger, metrics: Metrics, leaseSeconds: number, logsMessages: boolean) {
    this.#logsMessages = logsMessages;
    this.#database = database;
    this.#log = log;
    this.#metrics = metrics;
    this.#patienceMs = leaseSeconds * 1000;
    this.#awaited = this.#batcher(completeJobs, 0);
    this.#others = this.#batcher(completeJobs, REST_MS);
    this.#updates = this.#batcher(applyOutcomes, 0);
  }

  #batcher<Item>(write: (sql: Sql, items: Item[]) => Promise<void>, restMs: number): Batcher<Item, void> {
    const send = async (items: Item[]): Promise<never[]> => {
      // Outlasts a short outage, which would otherwise make finished jobs run again.
      for (const giveUpAt = Date.now() + this.#patienceMs; ; await sleep(RETRY_MS)) {
        try {
          await write(this.#database.queue, items);
          break;
        } catch (error) {
          if (this.#closed || Date.now() > giveUpAt || (items.length > 1 && blamesARow(error))) throw error;
        }
      }
      if (restMs > 0 && items.length < MAX_JOBS / 2) await sleep(restMs);
      return [];
    };
    return new Batcher({ send, blamesAnItem: blamesARow, maxInFlight: 1, maxItems: MAX_JOBS });
  }

  countDone({ id, name }: { id: string; name: string }, jobs: number): void {
    this.#metrics.attempts.inc({ handler: name, outcome: 'done' }, jobs);
    this.streaks.succeeded(id);
  }

  /** `isAwaited` says that another job may be waiting for this job's serial key or partition. */
  complete(job: Completion, isAwaited: boolean): Promise<void> {
    return (isAwaited ? this.#awaited : this.#others).add(job).catch((error) => this.#giveUp(job, error));
  }

  record(update: JobUpdate): Promise<void> {
    return this.#updates.add(update).catch((error) => this.#giveUp(update, error));
  }

  recordFailure(update: JobUpdate, details: FailureDetails): Promise<void> {
    const { name, type, attempt, report, storedMessage: message = report.message, ms, logFields } = details;
    const { eventId } = update;
    const { outcome, delayMs } = update.outcome;
    const [level, line] = LINES[outcome as keyof typeof LINES];
    const error = errorForLog(report, this.#log, this.#logsMessages, eventId);
    const retryInMs = outcome === 'dead' ? undefined : delayMs;
    this.#log[level]({ handler: name, eventId, attempt, retryInMs, error, ...logFields }, line);
    this.#metrics.attempts.inc({ handler: name, outcome });
    const about = { handler: name, eventId, eventType: type };
    // The handler that hears of dead jobs is not told of its own.
    const alert =
      outcome === 'dead' && type !== 'inbox:job.dead'
        ? JSON.stringify({ ...about, attempts: attempt, errorName: report.name })
        : undefined;
    const stored = { attempt, ms, error: summaryOf(report), message, frames: report.frames, log: details.log, alert };
    const record = (isFailing: boolean) => {
      const failingAlert = isFailing ? JSON.stringify({ ...about, errorName: report.name }) : undefined;
      return this.record({ ...update, record: { ...stored, failingAlert } });
    };
    // A deferral is no failure. An attempt that was lost in a crash may have run in another process.
    return outcome === 'deferred' || details.wasLost ? record(false) : this.streaks.failed(update.handler, record);
  }

  /** Logs once for each key, because the same jobs come up again until another process takes them. */
  reportMissingKey({ missingKeyId, message }: UnreadableError): void {
    if (this.#missingKeyIds.has(missingKeyId)) return;
    this.#missingKeyIds.add(missingKeyId);
    this.#log.error({ cause: message }, 'jobs are left for a process that has their encryption key');
  }

  #giveUp({ handler, eventId }: { handler: string; eventId: string }, error: unknown): void {
    this.#log.error({ handler, eventId, cause: messageOf(error) }, 'the end of an attempt could not be recorded');
  }

  close(): void {
    this.#closed = true;
  }
}
