import type { ComponentChildren } from 'preact';
import type { HandlerStatus } from '../../../store/reports/status.js';
import { printable } from '../../../telemetry/printable.js';
import { awaitingNotice, deadlockNotice, formatAge, formatTime, plural } from '../../format.js';
import { intakeNotices } from '../../intake-notices.js';
import type { Status } from '../../operations/status.js';
import { Action, Link } from './controls.js';
import { linkTo } from './visit.js';

interface Concern {
  /** Work is being lost, or will not go on without an operator. */
  urgent: boolean;
  text: string;
  fix: string;
  buttons?: ComponentChildren;
}

// A backlog younger than this is an ordinary busy minute.
const LATE_MS = 15 * 60_000;

const COMMAND = /(webhook-inbox [^.]+)/;

const since = (time: Date | null) => (time ? ` since ${formatTime(time)} (${formatAge(time)})` : '');

const open = (label: string, to: string) => (
  <Link class="button" to={to}>
    {label}
  </Link>
);

function waitingJobs(status: HandlerStatus): Concern | undefined {
  const { name: handler, pending, unserved, paused, pausedUntil, rateLimited, oldestPendingAt } = status;
  const waiting = `${handler} has ${plural(unserved || pending, 'job')} waiting${since(oldestPendingAt)}`;
  const jobs = open('See the jobs', linkTo('/jobs', { handler, state: 'pending' }));
  if (unserved > 0) {
    return {
      urgent: true,
      text: `${waiting}, which no process will take.`,
      fix: 'Start a worker that has this handler. If it is gone for good, forget it.',
      buttons: <Action name="forget" label="Forget" on={{ handler }} />,
    };
  }
  if (paused && pending > 0) {
    return {
      urgent: false,
      text: `${waiting}, because it ${pausedUntil ? 'paused itself' : 'is paused'}.`,
      fix: pausedUntil
        ? `It resumes ${formatAge(pausedUntil)}, or when you resume it.`
        : 'They run when you resume it.',
      buttons: <Action name="resume" label="Resume" on={{ handler }} />,
    };
  }
  if (!oldestPendingAt || Date.now() - oldestPendingAt.getTime() < LATE_MS) return undefined;
  return {
    urgent: false,
    text: `${waiting}${rateLimited ? ', because of its rate limit' : ''}.`,
    fix: rateLimited
      ? 'They run as the limit allows. If the receiving system takes more, raise rateLimit.'
      : 'If they wait to be tried again, their errors say why. Otherwise raise its concurrency, or add a worker.',
    buttons: jobs,
  };
}

function deadJobs({ name: handler, dead, oldestDeadAt }: HandlerStatus): Concern | undefined {
  if (dead === 0) return undefined;
  return {
    urgent: true,
    text: `${handler} has ${plural(dead, 'dead job')}${since(oldestDeadAt)}.`,
    fix: 'Fix the cause and replay them, or dismiss them.',
    buttons: open('See why', linkTo('/dead', { handler })),
  };
}

function deadlocks(status: HandlerStatus): Concern | undefined {
  const notice = deadlockNotice(status);
  return notice && { urgent: false, ...notice };
}

function heldDeliveries({ name: source, held, oldestHeldAt }: Status['sources'][number]): Concern | undefined {
  if (held === 0) return undefined;
  return {
    urgent: false,
    text: `${source} has ${plural(held, 'held delivery', 'held deliveries')}${since(oldestHeldAt)}, which no handler has seen.`,
    fix: 'Each fails its schema, or reuses a dedupe key with other bytes. Release or dismiss it.',
    buttons: open('Review', linkTo('/held', { source })),
  };
}

function concernsOf(status: Status): Concern[] {
  const { handlers, sources, awaitingHandlersSince } = status;
  const concerns = [
    ...intakeNotices(status.intake).map(({ level, text, fix }) => ({ urgent: level === 'problem', text, fix })),
    awaitingHandlersSince && { urgent: true, ...awaitingNotice(awaitingHandlersSince) },
    ...handlers.flatMap((handler) => [deadJobs(handler), deadlocks(handler), waitingJobs(handler)]),
    ...sources.map(heldDeliveries),
  ];
  return concerns.flatMap((concern) => concern ?? []).sort((a, b) => Number(b.urgent) - Number(a.urgent));
}

export function Attention({ status }: { status: Status }) {
  const concerns = concernsOf(status);
  if (concerns.length === 0) return <p class="card calm">Nothing needs attention.</p>;
  return (
    <ul class="card attention" aria-label="Needs attention">
      {concerns.map(({ urgent, text, fix, buttons }) => (
        <li data-urgent={urgent || undefined}>
          <div>
            {printable(text)}
            <p>{fix.split(COMMAND).map((part, index) => (index % 2 ? <code>{part}</code> : part))}</p>
          </div>
          {buttons && <div class="buttons">{buttons}</div>}
        </li>
      ))}
    </ul>
  );
}
