// Jobs that are not getting done.
import type { HandlerStatus } from '../../store/reports/status.js';
import { commandLine } from '../command-line.js';
import { formatAge, formatTime, plural } from '../format.js';
import { type Concern, sinceText } from './concern.js';
import type { Findings } from './findings.js';

// A backlog younger than this is an ordinary busy minute.
const LATE_MS = 15 * 60_000;

function failing({ name: handler, failingSince: since }: HandlerStatus): Concern | undefined {
  if (!since) return undefined;
  return {
    kind: 'failing',
    level: 'problem',
    handler,
    since,
    text: `${handler} has been failing${sinceText(since)}. No attempt has succeeded since then.`,
    fix: "Read its jobs' errors, and fix the cause. Then retry the jobs that wait, or wait for their next attempt.",
    command: commandLine('jobs', '--handler', handler),
  };
}

function dead({ name: handler, dead, oldestDeadAt: since }: HandlerStatus): Concern | undefined {
  if (dead === 0) return undefined;
  return {
    kind: 'dead',
    level: 'problem',
    handler,
    since,
    text: `${handler} has ${plural(dead, 'dead job')}${sinceText(since)}.`,
    fix: 'Read the errors, and fix the cause. Then replay the jobs, or dismiss them.',
    command: commandLine('dead', '--handler', handler),
  };
}

function unserved({ name: handler, unserved, oldestPendingAt, cron, processes }: HandlerStatus): Concern | undefined {
  // Only a process that runs a cron handler makes its ticks, so without one no job waits.
  const missesTicks = cron && processes === 0;
  if (unserved === 0 && !missesTicks) return undefined;
  const since = missesTicks ? cron.lastTickAt : oldestPendingAt;
  return {
    kind: 'unserved',
    level: 'problem',
    handler,
    since,
    text: missesTicks
      ? `No process runs the cron handler ${handler}, so it has had no tick${sinceText(since)}.`
      : `No process will take ${plural(unserved, 'job')} of ${handler}. Its jobs have waited${sinceText(since)}.`,
    fix: `Start a worker that has this handler. If the handler is gone for good, forget it: ${commandLine('forget', handler)}`,
  };
}

function paused(status: HandlerStatus): Concern | undefined {
  const { name: handler, paused, pausedAt: since, pausedBy, pausedItself, pausedUntil, pending } = status;
  if (!paused) return undefined;
  const how = pausedItself
    ? 'paused itself, and has been paused'
    : `has been paused${pausedBy ? ` by ${pausedBy}` : ''}`;
  const waitsForOperator = pausedItself && !pausedUntil;
  const fix = pausedUntil
    ? `It threw RetryLater, and resumes ${formatAge(pausedUntil)}. Its jobs' errors say why. If the cause is over, you can resume it now.`
    : waitsForOperator
      ? "It threw a PermanentError, and waits for you. Read its dead job's error, fix the cause, and resume it."
      : 'Its jobs run when you resume it.';
  return {
    kind: 'paused',
    level: waitsForOperator ? 'problem' : 'warning',
    handler,
    since,
    text: `${handler} ${how}${sinceText(since)}. It has ${plural(pending, 'job')} waiting.`,
    fix,
    command: commandLine('resume', handler),
  };
}

function late({ name: handler, state, pending, behindSince: since }: HandlerStatus): Concern | undefined {
  // In any other state, another concern says why the jobs wait.
  const isLimited = state === 'rate limited';
  if (!(isLimited || state === 'active') || !since || Date.now() - since.getTime() < LATE_MS) return undefined;
  return {
    kind: 'late',
    level: 'warning',
    handler,
    since,
    text: `${handler} has ${plural(pending, 'job')} waiting${sinceText(since)}${isLimited ? ', because of its rate limit' : ''}.`,
    fix: isLimited
      ? 'The jobs run as the limit allows. If the receiving system takes more, raise rateLimit.'
      : 'If the jobs wait for a retry, their errors say why. Otherwise raise its concurrency, or add a worker.',
    command: commandLine('jobs', '--handler', handler, '--state', 'pending'),
  };
}

function deadlock({ name: handler, deadlockedAt: since }: HandlerStatus): Concern | undefined {
  if (!since) return undefined;
  return {
    kind: 'deadlock',
    level: 'warning',
    handler,
    since,
    text: `A call of ${handler} failed with a deadlock (40P01) at ${formatTime(since)}.`,
    fix: 'Two transactions locked the same rows in different orders. Sort the rows before you write them, or give the handler concurrency: 1.',
  };
}

function noWorker(since: Date | null): Concern | undefined {
  if (!since) return undefined;
  return {
    kind: 'no_worker',
    level: 'problem',
    since,
    text: `This receiver has answered deliveries with 503${sinceText(since)}, because no process has registered a handler yet.`,
    fix: 'Start a process that has your handlers, with the role worker or all.',
  };
}

export const handlerConcerns = ({ handlers, awaitingHandlersSince }: Findings) => [
  noWorker(awaitingHandlersSince),
  ...handlers.flatMap((handler) => [failing, dead, unserved, paused, late, deadlock].map((check) => check(handler))),
];
