// How the dashboard and the commands both put things into words.

type Moment = Date | string;

export const formatCount = (count: number) => count.toLocaleString('en-US');

export const plural = (count: number, one: string, many = `${one}s`) =>
  `${formatCount(count)} ${count === 1 ? one : many}`;

export const formatTime = (time: Moment) => `${new Date(time).toISOString().slice(0, 19).replace('T', ' ')}Z`;

export function formatAge(time: Moment): string {
  const seconds = (Date.now() - new Date(time).getTime()) / 1000;
  const size = Math.abs(seconds);
  if (size < 1) return 'now';
  const [unit, length] =
    size < 60 ? ['s', 1] : size < 3_600 ? ['min', 60] : size < 172_800 ? ['h', 3_600] : ['days', 86_400];
  // A timer that was set for three days a moment ago is still three days away.
  const amount = `${(seconds > 0 ? Math.floor : Math.round)(size / length)} ${unit}`;
  return seconds > 0 ? `${amount} ago` : `in ${amount}`;
}

export function formatSize(bytes: number): string {
  if (bytes < 1_000) return `${bytes} B`;
  return bytes < 1_000_000 ? `${(bytes / 1_000).toFixed(1)} KB` : `${(bytes / 1_000_000).toFixed(1)} MB`;
}

interface Condition {
  processes: number;
  paused: boolean;
  pausedUntil: Moment | null;
  rateLimited?: boolean;
  rateLimit?: { max: number; perMs: number } | null;
}

export function conditionOf({ processes, paused, pausedUntil, rateLimited, rateLimit }: Condition): string {
  if (processes === 0) return 'not running';
  if (paused) return pausedUntil ? `paused, resumes ${formatAge(pausedUntil)}` : 'paused';
  if (!rateLimited || !rateLimit) return 'active';
  return `waits for its rate limit (${formatCount(rateLimit.max)} per ${formatCount(rateLimit.perMs / 1000)} s)`;
}

export const awaitingNotice = (since: Moment) => ({
  text: `This receiver has answered deliveries with 503 since ${formatTime(since)}, because no process has registered a handler yet.`,
  fix: 'Start a process that has your handlers, with the role worker or all.',
});

export function deadlockNotice({ name, deadlockedAt }: { name: string; deadlockedAt: Moment | null }) {
  if (!deadlockedAt) return undefined;
  return {
    text: `A call of ${name} failed with a deadlock (40P01) at ${formatTime(deadlockedAt)}.`,
    fix: 'Two transactions locked the same rows in different orders. Sort the rows before you write them, or give the handler concurrency: 1.',
  };
}

export const unservedAdvice = ({ name, unserved }: { name: string; unserved: number }) =>
  `No process will take ${plural(unserved, 'job')} of ${name}. Start a worker that has this handler, or run: webhook-inbox forget ${name}`;

export const formatIssue = ({ path, message }: { path: string; message: string }) =>
  path ? `${path}: ${message}` : message;
