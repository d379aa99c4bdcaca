// What follows from the end of a call: each job's outcome goes on record, and `onError` and the trace are told.
import type { FailedAttempt } from '../../handlers/define.js';
import type { IdentifiedHandler } from '../../handlers/identity.js';
import { retryDelayMs } from '../../handlers/retry-delay.js';
import type { JobOutcome, JobUpdate } from '../../store/jobs/finish.js';
import { holdsKey } from '../../store/jobs/queue.js';
import { describeError, errorForLog } from '../../telemetry/describe-error.js';
import type { Logger } from '../../telemetry/log.js';
import type { WorkerDeps } from '../deps.js';
import { completionOf, type Job } from '../job.js';
import { outcomeOfError, outcomeOfPostponement, outcomeOfRequeue } from '../outcomes.js';
import type { Attempt, JobResult } from './attempt.js';

// When a process lacks a job's encryption key, the process rests for this long, and the job stays due. An idle replica
// polls twice in this time. Delaying the job would not work: the same process could claim the job first after each delay.
const KEYLESS_REST_MS = 1_000;

export interface CallRecord {
  /** Of the call's first job. */
  outcome: JobOutcome['outcome'] | 'done' | 'lost';
  errorType?: string | undefined;
  /** The handler is about to be paused. */
  pauses?: boolean;
  /** This process must take no job of the handler for this long. */
  restMs?: number;
  /** Resolves when the outcome is in the database. Absent if it is there already. */
  recorded?: Promise<unknown> | undefined;
}

const updateOf = ({ handler, eventId, claim, history }: Job, outcome: JobOutcome): JobUpdate => ({
  handler,
  eventId,
  claim,
  hasSerialKey: history.hasSerialKey,
  outcome,
});

export function recordRequeue(jobs: Job[], { completer }: WorkerDeps, decide = outcomeOfRequeue): Promise<unknown> {
  return Promise.all(jobs.map((job) => completer.record(updateOf(job, decide(job.history, job.suspect)))));
}

export function tellOnError(
  { name, code }: IdentifiedHandler,
  error: unknown,
  details: FailedAttempt,
  log: Logger,
): void {
  if (!code.onError) return;
  (async () => code.onError?.(error, details))().catch((thrown) =>
    log.warn({ handler: name, error: errorForLog(describeError(thrown), log, false) }, 'onError threw'),
  );
}

function recordError(
  { jobs, events, handler, span, hadDeadlock, logged }: Attempt,
  thrown: unknown,
  ms: number,
  deps: WorkerDeps,
): CallRecord {
  const { completer, log, logsMessages } = deps;
  const { name, code, maxAttempts } = handler;
  const report = describeError(thrown);
  // A batch's message may quote any of its events. Stored with the other jobs, it would outlive that event's erasure.
  const storedMessage =
    jobs.length > 1 ? `Its batch of ${jobs.length} jobs asked to be run again later.` : report.message;
  const failure = {
    thrown,
    jobsInCall: jobs.length,
    maxAttempts,
    retryDelayMs: (attempt: number) => retryDelayMs(code, attempt, (message) => log.warn({ handler: name }, message)),
    now: Date.now(),
  };
  const updates = jobs.map((job) => updateOf(job, outcomeOfError(job.history, failure)));
  (updates[0] as JobUpdate).hadDeadlock = hadDeadlock;
  const recorded = updates.map((update, index) => {
    const { outcome } = update.outcome;
    if (outcome === 'split') return completer.record(update);
    const job = jobs[index] as Job;
    const event = events[index];
    const attempt = job.history.attempts + 1;
    if (event && (outcome === 'failed' || outcome === 'dead'))
      tellOnError(handler, thrown, { event, attempt, outcome }, log);
    return completer.recordFailure(update, {
      name,
      type: job.event.type,
      attempt,
      report,
      storedMessage,
      // Only a call of a single job can fail, so this log quotes no other job's event.
      log: outcome === 'deferred' ? undefined : logged,
      ms: Math.round(ms),
      logFields: span?.logFields,
    });
  });

  const { outcome } = (updates[0] as JobUpdate).outcome;
  if (outcome === 'split') {
    const error = errorForLog(report, log, logsMessages);
    log.warn({ handler: name, jobs: jobs.length, error, ...span?.logFields }, 'batch failed, and is split');
  }
  return {
    outcome,
    errorType: outcome === 'deferred' ? undefined : report.name,
    pauses: updates.some((update) => update.outcome.pause),
    recorded: Promise.all(recorded),
  };
}

function record(attempt: Attempt, result: JobResult, ms: number, deps: WorkerDeps): CallRecord {
  const { completer, log } = deps;
  const { jobs, handler } = attempt;
  const first = jobs[0] as Job;
  switch (result.kind) {
    case 'returned': {
      completer.countDone(handler, jobs.length);
      const complete = (job: Job) => completer.complete(completionOf(job, ms), holdsKey(job.history));
      return { outcome: 'done', recorded: jobs.length === 1 ? complete(first) : Promise.all(jobs.map(complete)) };
    }
    case 'committed':
      completer.countDone(handler, jobs.length);
      return { outcome: 'done' };
    case 'requeued':
      return { outcome: 'requeued', recorded: recordRequeue(jobs, deps) };
    case 'unconnected':
      log.warn({ handler: handler.name, eventId: first.eventId }, 'attempt put off: no database connection was free');
      return { outcome: 'requeued', recorded: recordRequeue(jobs, deps, outcomeOfPostponement) };
    case 'keyless':
      completer.reportMissingKey(result.error);
      return { outcome: 'requeued', recorded: recordRequeue(jobs, deps), restMs: KEYLESS_REST_MS };
    case 'lost':
      log.warn(
        { handler: handler.name, eventId: first.eventId },
        'attempt stopped: its job was taken over or cancelled',
      );
      // The requeue frees the other jobs of a batch, and the serial key of a cancelled job. It leaves a job that another
      // process has taken. A serial key, a partition's slot or a tick must stay taken for as long as the handler's code runs.
      return {
        outcome: 'lost',
        recorded:
          holdsKey(first.history) || handler.cron
            ? attempt.stopped().then(() => recordRequeue(jobs, deps))
            : recordRequeue(jobs, deps),
      };
    case 'threw':
      return recordError(attempt, result.error, ms, deps);
  }
}

export function recordResult(attempt: Attempt, result: JobResult, ms: number, deps: WorkerDeps): CallRecord {
  const call = record(attempt, result, ms, deps);
  // In traces, the documented name of a requeue is `released`.
  attempt.span?.end(call.outcome === 'requeued' ? { outcome: 'released' } : call);
  return call;
}
