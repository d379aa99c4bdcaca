// How the dashboard and the commands both put things into words.
import type { Failure, Outcome, Verb } from './outcome.js';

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
  const amount = `${Math.floor(size / length)} ${unit}`;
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

export const unservedAdvice = ({ name, unserved }: { name: string; unserved: number }) =>
  `No process will take ${plural(unserved, 'job')} of ${name}. Start a worker that has this handler, or run: webhook-inbox forget ${name}`;

export const formatIssue = ({ path, message }: { path: string; message: string }) =>
  path ? `${path}: ${message}` : message;

export function describeRelease(release: { status: string; eventId?: string }): string {
  if (release.status === 'accepted') return `Released as event ${release.eventId}.`;
  if (release.status === 'duplicate') return `These bytes are already event ${release.eventId}.`;
  if (release.status === 'held') return 'It is still not valid, so it stays held.';
  return `It is valid now, but event ${release.eventId} has its key and other bytes. It stays held, as a conflict.`;
}

export const BULK_WORDS = {
  replay: { past: 'Replayed' },
  retry: { past: 'Retried' },
  cancel: { past: 'Cancelled' },
  dismiss: { past: 'Dismissed' },
  release: { past: 'Released' },
  erase: { past: 'Erased' },
};

type Asked = { state?: string | undefined; held?: unknown };

const USUAL_STATE = { replay: 'dead', retry: 'waiting', cancel: 'unfinished', dismiss: 'dead' };

/** What a verb acts on, as in "94 done jobs". */
export function describeBulk(verb: Verb, { state, held }: Asked, count: number): string {
  if (verb === 'erase') return plural(count, 'stored body', 'stored bodies');
  if (verb === 'release' || held) return plural(count, 'held delivery', 'held deliveries');
  return plural(count, `${state?.toLowerCase() ?? USUAL_STATE[verb]} job`);
}

/** The failure's message, and what it means for the change. */
export function describeFailure({ message, changed, done }: Failure): string {
  const unsure = changed === 'unknown';
  if (done) {
    const rest = unsure ? 'and perhaps one step more. The audit has the number' : 'and the rest were not';
    return `${message} Before that, ${formatCount(done)} had been done, ${rest}.`;
  }
  if (unsure) return `${message} The change may have been made. If so, it is in the audit.`;
  return changed ? `${message} Nothing was changed.` : message;
}

const MAX_ERRORS = 5;

/** A line for each thing to know beside the count. For a verb that ends jobs, nothing is said of waiting. */
export function bulkDetails(details: Outcome, verb?: Verb): string[] {
  const { handlers, errors, conflicts, emitted, leftCount, left, sealed } = details;
  const runsThem = verb !== 'cancel' && verb !== 'dismiss';
  const lines = [
    ...handlers.map(({ name, count, waits }) => {
      const waiting = waits && runsThem ? `, which will only wait: the handler is ${waits}` : '';
      return `${name}: ${plural(count, 'job')}${waiting}`;
    }),
    ...errors.slice(0, MAX_ERRORS).map(({ error, count }) => `${formatCount(count)} failed with ${error}`),
    errors.length > MAX_ERRORS && 'Others failed with other errors.',
    conflicts > 0 &&
      `Among them: ${plural(conflicts, 'conflict')}. Each runs its handlers again, beside its original and with a new idempotency key.`,
    emitted > 0 && `The events that came from them go too: ${formatCount(emitted)} at most.`,
    ...left.map(({ id, why }) => `Left ${id}: ${why}`),
    leftCount > left.length && `Left ${formatCount(leftCount - left.length)} more.`,
    sealed !== undefined &&
      `Could not search ${plural(sealed.count, 'unverified delivery', 'unverified deliveries')}, sealed until ${formatTime(sealed.lastExpiresAt)} at most. If a key lets any in before then, erase again.`,
  ];
  return lines.filter((line) => line !== false);
}

interface Audited {
  action: string;
  handler: string | null;
  filter: Record<string, string>;
  count: number;
  finished: boolean;
}

function describeAction({ action, handler, filter, count }: Audited): string {
  if (action === 'pause' || action === 'resume') return `${action}d ${handler}`;
  if (action === 'forget') return `forgot ${handler} and its ${plural(count, 'job')}`;
  if (action === 'export') return `exported ${plural(count, 'event')}`;
  if (!(action in BULK_WORDS)) return `ran ${action} for ${plural(count, 'event')}`;
  const verb = action as Verb;
  return `${BULK_WORDS[verb].past.toLowerCase()} ${describeBulk(verb, filter, count)}${handler ? ` of ${handler}` : ''}`;
}

/** As in "replayed 94 done jobs of save-invoices". */
export const describeAudit = (record: Audited) => describeAction(record) + (record.finished ? '' : ' (not finished)');

const MAX_INDENT = 24;
const JSON_TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[[{]\s*[\]}]|[[\]{},:]|\s+/gs;

/**
 * Indents JSON without parsing it. So numbers, key order and repeated keys stay as they were sent, and a body that is
 * cut short or nested very deep still shows.
 */
export function indentJson(json: string): string {
  if (!/^\s*[[{]/.test(json)) return json;
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.max(0, Math.min(depth, MAX_INDENT)))}`;
  return json.replace(JSON_TOKEN, (token) => {
    if (token[0] === '"') return token;
    if (token === ':') return ': ';
    if (token === ',') return `,${newLine()}`;
    if (token === '{' || token === '[') {
      depth++;
      return token + newLine();
    }
    if (token !== '}' && token !== ']') return token.replace(/\s+/, '');
    depth--;
    return newLine() + token;
  });
}
