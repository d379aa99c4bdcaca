import type pg from 'pg';
import type { CheckedHandler } from '../../handlers/check.js';
import type { Sql } from '../../store/db/database.js';
import { lostItsJob } from '../../store/jobs/transaction.js';
import type { Logger } from '../../telemetry/log.js';
import type { WorkerDeps } from '../deps.js';
import { toInboxEvent } from '../event.js';
import { endingOf, type Job } from '../job.js';
import { Context } from './context.js';
import { JobTransaction, refused } from './job-transaction.js';

export type Result = { kind: 'returned' | 'committed' | 'released' | 'lost' } | { kind: 'threw'; error: unknown };

const RETURNED: Result = { kind: 'returned' };

/** One run of a handler. */
export class Attempt {
  readonly job: Job;
  readonly #handler: CheckedHandler;
  readonly #deps: WorkerDeps;
  readonly #onEnd: (job: Job, result: Result, ms: number) => void;
  readonly #startedAt = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #transaction: JobTransaction | undefined;
  #controller: AbortController | undefined;
  #log: Logger | undefined;
  #phase: 'running' | 'committing' | 'ended' = 'running';

  constructor(
    job: Job,
    handler: CheckedHandler,
    deps: WorkerDeps,
    onEnd: (job: Job, result: Result, ms: number) => void,
  ) {
    this.job = job;
    this.#handler = handler;
    this.#deps = deps;
    this.#onEnd = onEnd;
  }

  async run(): Promise<void> {
    const job = this.job;
    this.#timer = setTimeout(Attempt.#timeOut, this.#handler.timeoutMs, this);
    try {
      const event = toInboxEvent(job.event, job.payload);
      job.payload = undefined;
      await this.#handler.code.handle(event, new Context(this));
      if (this.#phase === 'ended') return;
      if (!this.#transaction) return this.#end(RETURNED);
      this.#phase = 'committing';
      await this.#transaction.commit(endingOf(job, 'done', Math.round(performance.now() - this.#startedAt)));
      this.#end({ kind: 'committed' });
    } catch (error) {
      this.#end(this.#phase === 'committing' && lostItsJob(error) ? { kind: 'lost' } : { kind: 'threw', error });
    }
  }

  static #timeOut(attempt: Attempt): void {
    const error = new DOMException(
      `The handler did not finish within ${attempt.#handler.timeoutMs} ms.`,
      'TimeoutError',
    );
    attempt.#interrupt({ kind: 'threw', error }, error);
  }

  /** Ends the attempt without spending it. */
  release(): void {
    this.#interrupt({ kind: 'released' }, new DOMException('The inbox is stopping.', 'AbortError'));
  }

  /** `certain`: the database says so. A job that is committing is also gone from there, and its commit will tell. */
  lose(certain: boolean): void {
    if (certain && this.#phase === 'committing') return;
    this.#interrupt({ kind: 'lost' }, new DOMException('This process no longer holds the job.', 'AbortError'));
  }

  #interrupt(result: Result, reason: Error): void {
    if (this.#phase === 'ended') return;
    this.#end(result);
    this.controller.abort(reason);
  }

  #end(result: Result): void {
    if (this.#phase === 'ended') return;
    this.#phase = 'ended';
    clearTimeout(this.#timer);
    const ms = performance.now() - this.#startedAt;
    if (!this.#transaction || result.kind === 'committed') this.#onEnd(this.job, result, ms);
    else void this.#transaction.abandon().then(() => this.#onEnd(this.job, result, ms));
  }

  // What follows stands behind the handler's context.

  query(text: string, values?: readonly unknown[]): Promise<pg.QueryResult> {
    if (this.#phase !== 'running') return refused();
    this.#transaction ??= new JobTransaction(this.job, this.#deps.connections, this.#deps.database.queue);
    return this.#transaction.query(text, values);
  }

  writeAhead(text: string, values: unknown[]): Promise<pg.QueryResult> {
    if (this.#phase !== 'running') return refused();
    if (this.#transaction) throw new Error("Call a recipe's handle before any query of your own.");
    return this.#deps.database.queue.query(text, values);
  }

  /** With its one connection in the transaction, the embedded database could answer no read outside it. */
  get reader(): Sql {
    return this.#transaction ? (this as unknown as Sql) : this.#deps.database.queue;
  }

  get log(): Logger {
    const { handler, eventId, attempts } = this.job;
    this.#log ??= this.#deps.log.child({ handler, eventId, attempt: attempts + 1 });
    return this.#log;
  }

  get controller(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }
}
