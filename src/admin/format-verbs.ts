// How the dashboard and the commands both put operators' actions into words.
import { formatCount, formatTime, plural } from './format.js';
import type { ChangeFailure, Outcome, Verb } from './outcome.js';

/** The parts of a request that change the words. */
export interface Asked {
  state?: string | undefined;
  held?: unknown;
  force?: unknown;
  unverified?: unknown;
}

interface VerbDescriptor {
  /** One line, for the command's help and the API's description. */
  summary: string;
  past: string;
  /** What the verb acts on, as in "94 done jobs". */
  object(count: number, asked: Asked): string;
  /** What an operator should know before confirming. */
  effect(asked: Asked): string;
  /** Whether the action cannot be undone. */
  isFinal?(asked: Asked, outcome: Outcome): boolean;
  /** Ends the command's sentences, as in "Erased 2 stored bodies for good". */
  emphasis?: string;
  /** The verb makes jobs due, so it matters whether their handlers are paused or not running. */
  startsJobs?: true;
  /** Ends the line that counts a handler's jobs. */
  fateOfJobs?(asked: Asked): string;
}

const jobs =
  (usualState: string) =>
  (count: number, { state }: Asked) =>
    plural(count, `${state?.toLowerCase() ?? usualState} job`);
const heldDeliveries = (count: number) => plural(count, 'held delivery', 'held deliveries');
const unverifiedDeliveries = (count: number) => plural(count, 'unverified delivery', 'unverified deliveries');

export const VERBS: Record<Verb, VerbDescriptor> = {
  replay: {
    summary: 'run jobs again that are dead, have ended or were missed',
    past: 'Replayed',
    object: jobs('dead'),
    effect: ({ state }) =>
      state === 'done'
        ? 'Whatever the handler did for these events, it will do again.'
        : 'Each job starts again from its first attempt.',
    isFinal: ({ state }) => state === 'done',
    startsJobs: true,
  },
  retry: {
    summary: 'make waiting jobs due now',
    past: 'Retried',
    object: jobs('waiting'),
    effect: () => 'The jobs become due now, and do not wait any longer.',
    startsJobs: true,
  },
  cancel: {
    summary: 'end unfinished jobs',
    past: 'Cancelled',
    object: jobs('unfinished'),
    effect: () =>
      'The jobs end without being handled. A call that has begun may still take effect. You can replay the jobs later.',
  },
  dismiss: {
    summary: 'put dead jobs or held deliveries away, out of counts and alerts',
    past: 'Dismissed',
    object: (count, asked) => (asked.held ? heldDeliveries(count) : jobs('dead')(count, asked)),
    effect: () => 'They leave the counts and alerts. Their bytes are kept, and the state "dismissed" finds them.',
  },
  release: {
    summary: 'check invalid deliveries again, or make conflicts events of their own',
    past: 'Released',
    object: heldDeliveries,
    effect: () => "Each delivery is checked by today's schemas, and becomes an event if it passes.",
    isFinal: (_, { conflicts }) => conflicts > 0,
  },
  erase: {
    summary: 'remove bodies, held copies and error messages for good',
    past: 'Erased',
    object: (count, { unverified }) =>
      unverified ? unverifiedDeliveries(count) : plural(count, 'stored body', 'stored bodies'),
    fateOfJobs: ({ force }) => (force ? ', cancelled by the erasure' : ', which a forced erasure would cancel'),
    effect({ unverified, held, state }) {
      if (unverified)
        return 'The deliveries are deleted for good. Real ones among them come in only if the sender sends them again.';
      if (held)
        return `The bodies of these held deliveries${state ? '' : ', dismissed or not,'} are deleted for good. No event is erased.`;
      return 'The bodies of these events and held deliveries are deleted for good. Their dedupe keys stay, so that a resend is still a duplicate.';
    },
    isFinal: () => true,
    emphasis: ' for good',
  },
};

export const capitalise = (text: string) => text.charAt(0).toUpperCase() + text.slice(1);

export const VERB_NAMES = Object.keys(VERBS) as Verb[];

export function describeRelease(release: { status: string; eventId?: string }): string {
  if (release.status === 'accepted') return `Released as event ${release.eventId}.`;
  if (release.status === 'duplicate') return `These bytes are already event ${release.eventId}.`;
  if (release.status === 'held') return 'It is still not valid, so it stays held.';
  return `It is valid now, but event ${release.eventId} has its dedupe key and other bytes. It stays held, as a conflict.`;
}

/** The failure's message, and what it means for the change. */
export function describeFailure({ message, changed, done }: ChangeFailure): string {
  const unsure = changed === 'unknown';
  if (done) {
    const rest = unsure ? 'and perhaps one step more. The audit has the number' : 'and the rest were not';
    return `${message} Before that, ${formatCount(done)} had been done, ${rest}.`;
  }
  if (unsure) return `${message} The change may have been made. If so, it is in the audit.`;
  // An earlier try with the same action id may have done a part, and without the database nobody can tell.
  return changed ? `${message} This try changed nothing.` : message;
}

const describeOtherSpellings = (count: number) =>
  `Not included: ${plural(count, 'match', 'matches')} with the text in another letter case or with other accents. An action takes only the exact spelling, so repeat it for each spelling that you mean.`;

/** A line for each thing to know beside an export's count. */
export function exportDetails({
  held,
  system,
  otherSpellings,
}: Record<'held' | 'system' | 'otherSpellings', number>): string[] {
  return [
    held > 0 && `Among them: ${heldDeliveries(held)}.`,
    system > 0 && `Among them: ${plural(system, 'system event')}.`,
    otherSpellings > 0 && describeOtherSpellings(otherSpellings),
  ].filter((line) => line !== false);
}

const MAX_ERRORS = 5;

/** A line for each thing to know beside the count. */
export function bulkDetails(details: Outcome, verb: Verb, asked: Asked): string[] {
  const { handlers, errors, conflicts, duplicates, emitted, spared, shared, orphaned, interrupted } = details;
  const { otherSpellings, leftCount, left, sealed } = details;
  const { startsJobs, fateOfJobs } = VERBS[verb];
  const lines = [
    ...handlers.map(({ name, count, waits, timers }) => {
      const waiting = waits && startsJobs ? `, which will only wait: the handler is ${waits}` : '';
      const ofTimers = timers ? ` (${plural(timers, 'timer')})` : '';
      return `${name}: ${plural(count, 'job')}${ofTimers}${waiting}${fateOfJobs?.(asked) ?? ''}`;
    }),
    ...errors.slice(0, MAX_ERRORS).map(({ error, count }) => `${formatCount(count)} failed with ${error}`),
    errors.length > MAX_ERRORS && 'Others failed with other errors.',
    startsJobs === true &&
      handlers.some(({ timers }) => timers) &&
      'A timer runs now, before its time. It does not run again when its time comes.',
    conflicts > 0 &&
      `Among them: ${plural(conflicts, 'conflict')}. Each runs its handlers again, beside its original and with a new idempotency key.`,
    duplicates > 0 &&
      `Among them: ${plural(duplicates, 'duplicate')} of what has arrived since. A duplicate makes no event, and runs no handler.`,
    interrupted > 0 &&
      `Among them: ${plural(interrupted, 'job')} cancelled during a call. Such a call may have taken effect already.`,
    emitted > 0 && `The events that came from them go too: ${formatCount(emitted)}.`,
    shared > 0 &&
      `Among the bodies: ${plural(shared, 'delivery', 'deliveries')} with several documents. What was emitted for the other documents goes too, and may belong to other customers.`,
    spared > 0 &&
      `Kept, with their jobs and timers: ${plural(spared, 'emitted event')} without the text, beside others of the same type that hold it.`,
    orphaned > 0 &&
      `Could not search the parents of ${plural(orphaned, 'unfinished event')}, because retention has removed their bodies. Such an event is erased only if it holds the text itself.`,
    otherSpellings > 0 && describeOtherSpellings(otherSpellings),
    ...left.map(({ id, why }) => `Left ${id}: ${why}`),
    leftCount > left.length && `Left ${formatCount(leftCount - left.length)} more, ${formatCount(leftCount)} in all.`,
    sealed !== undefined &&
      `Could not search ${unverifiedDeliveries(sealed.count)}. They are kept until ${formatTime(sealed.lastExpiresAt)} at most. If a signing key verifies any before then, erase again.`,
  ];
  return lines.filter((line) => line !== false);
}

interface Audited {
  action: string;
  handler: string | null;
  filter: Record<string, string>;
  count: number;
  jobs: Record<string, number>;
  emitted: number;
  finished: boolean;
  read?: { shown: string[]; subjectIds: string[] } | undefined;
}

/** The fields whose own names would say too little. */
const SHOWN_WORDS: Record<string, string> = {
  message: 'error message',
  errors: 'error messages',
  frames: 'stack',
  senderOutcome: "sender's outcome",
  why: 'issues',
};

function describeRead({ shown, subjectIds }: NonNullable<Audited['read']>, count: number): string {
  const subjects = count === 1 ? subjectIds[0] : plural(count, 'delivery', 'deliveries');
  const fields = shown.filter((name) => name !== 'search').map((name) => SHOWN_WORDS[name] ?? name);
  const read = `read the ${new Intl.ListFormat('en-GB').format(fields)}`;
  if (!shown.includes('search')) return count > 0 ? `${read} of ${subjects}` : read;
  return `searched payloads${count > 0 ? `, found ${subjects}` : ''}${fields.length > 0 ? `, and ${read}` : ''}`;
}

const MAX_HANDLERS = 3;

function ofHandlers(names: string[]): string {
  if (names.length > MAX_HANDLERS) return ` of ${plural(names.length, 'handler')}`;
  return names.length > 0 ? ` of ${names.sort().join(', ')}` : '';
}

// The defaults are for the commands, which may be talking to an older service.
function describeAction({ action, handler, filter, count, jobs = {}, emitted = 0, read }: Audited): string {
  if (read) return describeRead(read, count);
  const withJob = handler ? ` with a job of ${handler}` : '';
  if (action === 'pause' || action === 'resume') return `${action}d ${handler}`;
  if (action === 'forget') return `forgot ${handler} and its ${plural(count, 'job')}`;
  if (action === 'export') return `exported ${plural(count, 'event')}${withJob}`;
  if (action === 'encrypt') return `gave up the encryption key ${filter.giveUp}, and erased ${plural(count, 'event')}`;
  if (!(action in VERBS)) return `ran ${action} for ${plural(count, 'event')}`;
  const { past, object } = VERBS[action as Verb];
  const done = `${past.toLowerCase()} ${object(count, filter)}`;
  if (action !== 'erase') return done + ofHandlers(handler ? [handler] : Object.keys(jobs));
  const ended = Object.values(jobs).reduce((sum, each) => sum + each, 0);
  const withEmitted = emitted > 0 ? ` and ${plural(emitted, 'emitted event')}` : '';
  const withJobs = ended > 0 ? `, and ended ${plural(ended, 'job')}${ofHandlers(Object.keys(jobs))}` : '';
  return done + withJob + withEmitted + withJobs;
}

/** As in "replayed 94 done jobs of save-invoices". */
export const describeAudit = (record: Audited) => describeAction(record) + (record.finished ? '' : ' (not finished)');
