import { performance } from 'node:perf_hooks';
import { clearTimeout, setTimeout } from 'node:timers';
import { setTimeout as sleep } from 'node:timers/promises';
import type pg from 'pg';
import { PermanentError } from '../../handlers/errors.js';
import type { IdentifiedHandler } from '../../handlers/identity.js';
import { messageOf } from '../../runtime/user-error.js';
import type { InboxEvent } from '../../sources/event-types.js';
import type { Sql } from '../../store/db/database.js';
import { type Keyring, UnreadableError } from '../../store/encryption/keyring.js';
import type { Delivery } from '../../store/events/deliveries.js';
import { isJoinMismatch } from '../../store/events/joins.js';
import { readFate } from '../../store/jobs/leases.js';
import { lostItsJob } from '../../store/jobs/transaction.js';
import type { Logger } from '../../telemetry/log.js';
import { type InboxSpan, startAttemptSpan } from '../../telemetry/tracing.js';
import type { WorkerDeps } from '../deps.js';
import { toInboxEvent } from '../event.js';
import { completionOf, type Job, type RunningAttempt } from '../job.js';
import { type CallFields, runningCall } from '../running-call.js';
import { AttemptLog } from './attempt-log.js';
import { type Call, JobContext, JobsContext } from './context.js';
import { type Emit, Emits } from './emits.js';
import { JobPool } from './job-pool.js';
import { ENDED, JobTransaction, refused } from './job-transaction.js';
import { Savepoints } from './savepoints.js';
import { savepointOf } from './statements.js';

/**
 * How a call ended:
 * - `returned`: the handler wrote and emitted nothing, so its jobs can be completed together with others.
 * - `committed`: its writes and its jobs' completion have committed.
 * - `requeued`: the process is stopping.
 * - `lost`: one of its jobs was cancelled or taken over.
 * - `unconnected`: it had no connection to the database, which is not the job's fault.
 * - `keyless`: this process lacks the encryption key of an event that the call needs.
 */
export type JobResult =
  | { kind: 'returned' | 'committed' | 'requeued' | 'lost' | 'unconnected' }
  | { kind: 'keyless'; error: UnreadableError }
  | { kind: 'threw'; error: unknown };

const RETURNED: JobResult = { kind: 'returned' };

/** One call of a handler, for one job or a batch. */
export class Attempt implements RunningAttempt, Call {
  readonly jobs: Job[];
  readonly handler: IdentifiedHandler;
  events: InboxEvent[] = [];
  span: InboxSpan | undefined;
  readonly #deps: WorkerDeps;
  readonly #onEnd: (attempt: Attempt, result: JobResult, ms: number) => void;
  readonly #startedAt = performance.now();
  #phase: 'running' | 'committing' | 'ended' = 'running';
  #timer: NodeJS.Timeout | undefined;
  #running: Promise<void> | undefined;
  // Each of these is made when the handler first needs it.
  #transaction: JobTransaction | undefined;
  #savepoints: Savepoints | undefined;
  #pool: JobPool | undefined;
  #emits: Emits | undefined;
  #controller: AbortController | undefined;
  #log: AttemptLog | undefined;

  constructor(
    jobs: Job[],
    handler: IdentifiedHandler,
    deps: WorkerDeps,
    onEnd: (attempt: Attempt, result: JobResult, ms: number) => void,
  ) {
    this.jobs = jobs;
    this.handler = handler;
    this.#deps = deps;
    this.#onEnd = onEnd;
    for (const job of jobs) {
      job.attempt = this;
      job.hasStarted = true;
    }
  }

  run(): void {
    const { name, batchSize } = this.handler;
    this.span = batchSize
      ? startAttemptSpan(name, this.jobs.map(toTraced))
      : startAttemptSpan(name, toTraced(this.jobs[0] as Job), this.#number);
    const run = () => (this.#deps.tracksCalls ? runningCall.run(this.#fields, () => this.#run()) : this.#run());
    this.#running = this.span ? this.span.run(run) : run();
  }

  /** Resolves when the handler's code has returned or its time is up. A handler may go on after its signal has aborted. */
  stopped(): Promise<unknown> {
    const leftMs = this.#startedAt + this.handler.timeoutMs - performance.now();
    return Promise.race([this.#running, sleep(Math.max(leftMs, 0), undefined, { ref: false })]);
  }

  async #run(): Promise<void> {
    const { code } = this.handler;
    this.#startTimer();
    try {
      this.events = this.jobs.map(takeEvent);
      await (code.handleBatch
        ? code.handleBatch([...this.events], new JobsContext(this))
        : code.handle(this.events[0] as InboxEvent, new JobContext(this)));
      if (this.#phase === 'ended') return;
      if (!this.#transaction && !this.#emits) return this.#end(RETURNED);
      await this.#commit(this.#emits?.toCommit() ?? []);
      this.#end({ kind: 'committed' });
    } catch (error) {
      this.#end(this.#phase === 'committing' && lostItsJob(error) ? { kind: 'lost' } : this.#failure(error));
    }
  }

  async #commit(emitted: Delivery[]): Promise<void> {
    this.#savepoints?.throwIfOpen();
    this.#emits?.throwIfRolledBack();
    const { emitWriter } = this.#deps;
    const ms = (performance.now() - this.#startedAt) / this.jobs.length;
    const call = { jobs: this.jobs.map((job) => completionOf(job, ms)), emitted };
    this.#phase = 'committing';
    if (!this.#transaction) {
      // Waiting for other calls is not the handler's time. If the job is requeued meanwhile, the first write wins.
      clearTimeout(this.#timer);
      if ((await emitWriter.tryShared(call)) || this.#phase !== 'committing') return;
      this.#startTimer();
    }
    await emitWriter.commit(this.#begin(), call);
  }

  #startTimer(): void {
    this.#timer = setTimeout(Attempt.#timeOut, this.handler.timeoutMs, this);
  }

  /** If no connection was free, the job is not at fault, whatever error the handler then threw. */
  #failure(error: unknown): JobResult {
    if (UnreadableError.is(error))
      return error.missingKeyId
        ? { kind: 'keyless', error }
        : { kind: 'threw', error: new PermanentError(error.message) };
    // A part that does not fit its join would be refused again at each retry.
    if (this.#phase === 'committing' && isJoinMismatch(error))
      return { kind: 'threw', error: new PermanentError(messageOf(error)) };
    return this.#transaction?.connection === 'refused' ? { kind: 'unconnected' } : { kind: 'threw', error };
  }

  static #timeOut(attempt: Attempt): void {
    const error = new DOMException(
      `The handler did not finish within ${attempt.handler.timeoutMs} ms.`,
      'TimeoutError',
    );
    const wasWaiting = attempt.#transaction?.connection === 'awaited';
    attempt.#interrupt(wasWaiting ? { kind: 'unconnected' } : attempt.#failure(error), error);
  }

  get querySentAt(): number | undefined {
    return this.#transaction?.querySentAt;
  }

  get hadDeadlock(): boolean {
    return this.#transaction?.hadDeadlock ?? false;
  }

  /** What the handler has written to `ctx.log`. */
  get logged(): string | undefined {
    return this.#log?.text;
  }

  cutOff(): void {
    const error = new Error(
      "The job's connection to the database went silent: the server is not working on its query.",
    );
    this.#interrupt(this.#transaction?.hasBegun ? { kind: 'threw', error } : { kind: 'unconnected' }, error);
  }

  requeue(): void {
    this.#interrupt({ kind: 'requeued' }, new DOMException('The inbox is stopping.', 'AbortError'));
  }

  lose(certain: boolean): void {
    // To a renewal, a job whose own commit has just removed it looks lost. So that commit reports the outcome.
    if (certain && this.#phase === 'committing') return;
    this.#interrupt({ kind: 'lost' }, new DOMException('This process no longer holds the job.', 'AbortError'));
  }

  #interrupt(result: JobResult, reason: Error): void {
    if (this.#phase === 'ended') return;
    this.#end(result);
    this.#abortController.abort(reason);
  }

  #end(result: JobResult): void {
    if (this.#phase === 'ended') return;
    const mayHaveCommitted = this.#phase === 'committing' && (result.kind === 'threw' || result.kind === 'lost');
    this.#phase = 'ended';
    clearTimeout(this.#timer);
    this.#savepoints?.close();
    this.#emits = undefined;
    for (const job of this.jobs) job.attempt = undefined;
    const ms = performance.now() - this.#startedAt;
    if (!this.#transaction || result.kind === 'committed') this.#onEnd(this, result, ms);
    else {
      void this.#transaction
        .abandon()
        .then(() => (mayHaveCommitted ? this.#afterFailedCommit(result) : result))
        .then((checked) => this.#onEnd(this, checked, ms));
    }
  }

  /** A commit can succeed although its answer is lost. Only the database knows, and the log must not say otherwise. */
  async #afterFailedCommit(result: JobResult): Promise<JobResult> {
    const job = this.jobs[0] as Job;
    const fate = await readFate(this.#deps.database.queue, job, performance.now() - job.leasedSince).catch(
      () => undefined,
    );
    if (fate === 'leased') return result;
    // Without an answer the job is requeued, which changes nothing if it has committed.
    return { kind: fate === 'done' ? 'committed' : (fate ?? 'unconnected') };
  }

  get #number(): number {
    return (this.jobs[0] as Job).history.attempts + 1;
  }

  get #fields(): CallFields {
    const { name: handler, batchSize } = this.handler;
    if (batchSize) return { handler, jobs: this.jobs.length };
    return { handler, eventId: (this.jobs[0] as Job).eventId, attempt: this.#number };
  }

  get #abortController(): AbortController {
    this.#controller ??= new AbortController();
    return this.#controller;
  }

  #begin(): JobTransaction {
    this.#transaction ??= new JobTransaction(this.jobs[0] as Job, this.#deps.connections, this.#deps.database.queue);
    return this.#transaction;
  }

  #startEmits(): Emits {
    this.#emits ??= new Emits(this.handler, this.jobs, this.#deps, this.span?.traceparent);
    return this.#emits;
  }

  #send(query: pg.QueryConfig): Promise<pg.QueryResult> {
    if (this.#phase !== 'running') return refused();
    const savepoint = savepointOf(query.text);
    const answer = this.#begin().query(query);
    if (!savepoint) return answer;
    // The code inside a transaction() starts only after its savepoint is answered. An earlier emit is not inside it.
    const emits = this.#startEmits();
    if (savepoint.rollsBack) emits.noteRollback(savepoint.name);
    else answer.then(() => emits.noteSavepoint(savepoint.name)).catch(() => {});
    return answer;
  }

  // The members below implement the handler's context.

  query(query: pg.QueryConfig): Promise<pg.QueryResult> {
    return this.#savepoints && this.#phase !== 'ended' ? this.#savepoints.queryOutside(query) : this.#send(query);
  }

  get pool(): pg.Pool {
    this.#savepoints ??= new Savepoints((query) => this.#send(query));
    this.#pool ??= new JobPool(this.#savepoints);
    return this.#pool;
  }

  emit(emit: Emit): void {
    if (this.#phase !== 'running') throw ENDED;
    this.#startEmits().add(emit);
  }

  /**
   * A way to the database outside the job's transaction. There is none once the transaction has begun, because the
   * embedded database has only one connection.
   */
  get outside(): Sql | undefined {
    return this.#transaction || this.#phase !== 'running' ? undefined : this.#deps.database.queue;
  }

  get keyring(): Keyring {
    return this.#deps.database.queue.keyring;
  }

  get log(): Logger {
    this.#log ??= new AttemptLog(this.#deps.log.child({ ...this.#fields, ...this.span?.logFields }));
    return this.#log.logger;
  }

  get signal(): AbortSignal {
    return this.#abortController.signal;
  }
}

/** Only the first attempt gets the payload that intake parsed, since the handler may change it. */
function takeEvent(job: Job): InboxEvent {
  const event = toInboxEvent(job.event, job.payload);
  job.payload = undefined;
  return event;
}

const toTraced = ({ event: { id, type, trace }, history: { delayed } }: Job) => ({ id, type, trace, delayed });
