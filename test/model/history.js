// Questions about a finished run that several invariants ask.
import { markOf } from './documents.js';
import { roleOf } from './handlers.js';

export const isAcknowledged = ({ answer }) => answer?.status >= 200 && answer.status < 300;
export const isValid = ({ edition }) => edition === 'original' || edition === 'corrected';
export const jobsOf = ({ events }) => events.flatMap((event) => event.jobs.map((job) => ({ ...job, event })));
export const nameOf = ({ handler, eventId }) => `The job of ${handler} for event ${eventId}`;
export const rowsOf = ({ effects }, { handler, eventId }) =>
  effects.filter((row) => row.role === roleOf(handler) && row.eventId === eventId);
/** The dedupe key of an emitted event is its name, a colon and the `key` of the emit. An erasure empties it. */
export const emitKeyOf = ({ dedupeKey }) => dedupeKey.slice(dedupeKey.indexOf(':') + 1);
export const sumOf = (counts) => counts.reduce((sum, { count }) => sum + count, 0);
export const hasRetention = ({ settings }) => settings.retentionDays !== undefined;
export const isDisturbed = ({ faults, replicas }) =>
  faults.length > 0 || replicas.some(({ stalls }) => stalls.length > 0);

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...(groups.get(keyOf(item)) ?? []), item]);
  return groups;
}

/** The actions of this verb that changed something, or whose result the operator never learned. */
export const actionsOf = ({ actions }, verb) =>
  actions.filter((action) => {
    const { status, body } = action.answer ?? {};
    return action.verb === verb && (status === 200 ? body.count !== 0 || body.emitted > 0 : !(status < 500));
  });

/** Those of them whose filter lets this job through. */
export const actionsOn = (run, verb, { handler, eventId }) =>
  actionsOf(run, verb).filter(
    ({ role, fields }) => (role ?? roleOf(handler)) === roleOf(handler) && (fields.id ?? eventId) === eventId,
  );

export const forcedErasures = (run) => actionsOf(run, 'erase').filter(({ fields }) => fields.force);

/** Whether the call's process kept its lease for certain until `time`. */
export const keptItsLease = (run, { replica, startedAt }, time) => {
  const since = startedAt - run.settings.leaseSeconds * 1000;
  return (
    !replica.stalls.some(({ from, to }) => from < time && to > since) &&
    !run.faults.some((fault) => fault.replica === replica && fault.at < time && fault.at > since)
  );
};

/** The texts that an erasure has reported as gone. */
export function* erasedMarksOf(run) {
  for (const { verb, fields, previewedAt, answer, answeredAt } of run.actions) {
    if (verb !== 'erase' || !fields.containing || answer?.status !== 200 || answer.body.leftCount > 0) continue;
    // A release makes a new event, and an action leaves alone what is newer than its preview.
    if (actionsOf(run, 'release').some((other) => other.sentAt < answeredAt && !(other.answeredAt < previewedAt)))
      continue;
    for (const [document, copies] of groupBy(run.deliveries.filter(isValid), ({ document }) => document)) {
      const isEarlier = (copy) => isAcknowledged(copy) && copy.answeredAt < previewedAt;
      // A search cannot find a body that retention has removed, so it cannot keep later copies out.
      if (hasRetention(run) ? copies.every(isEarlier) : copies.some(isEarlier))
        yield markOf(fields.containing, document);
    }
  }
}

/** The time of the first listing in which this event passes `test`. */
export const firstListedAt = ({ listings }, eventId, test = () => true) =>
  listings.find(({ events }) => events.some((event) => event.id === eventId && test(event)))?.at ?? Infinity;

/**
 * The first commit of each job of these roles, as `{ call, parentId, from, to, isSure }`. It happened between `from` and
 * `to`. Without `isSure` it may not have happened, or more than once: a handler that lost its history gets second jobs.
 */
export function* firstCommitsOf(run, end, isWanted) {
  const calls = run.calls.filter(
    (call) => isWanted(call) && call.how === 'returned' && call.verdict !== 'roll back an emit',
  );
  for (const same of groupBy(calls, ({ role, jobs }) => `${role} ${jobs[0].eventId}`).values()) {
    // A call on a frozen replica can start first and return last.
    same.sort((a, b) => a.endedAt - b.endedAt);
    const [{ role, jobs, endedAt: from }] = same;
    const parentId = jobs[0].eventId;
    if (run.handlers[role].lostItsHistory) {
      for (const call of same) yield { call, parentId, from: call.endedAt, to: Infinity, isSure: false };
      continue;
    }
    const isDone = ({ handler, state, outcome }) => roleOf(handler) === role && (state ?? outcome) === 'done';
    const event = end.events.find(({ id }) => id === parentId);
    if (![...event.jobs, ...event.attempts].some(isDone)) continue;
    const to = firstListedAt(run, parentId, ({ jobs }) => jobs.some(isDone));
    yield { call: same[0], parentId, from, to, isSure: true };
  }
}

/** The same for the app's own calls. The app cannot know whether a call without a 2xx answer committed. */
export const commitsOfApp = (calls) =>
  calls
    .filter(({ via }) => via !== 'rollback')
    .map((call) => {
      const isSure = isAcknowledged(call);
      return { call, from: call.sentAt, to: isSure ? call.answeredAt : Infinity, isSure };
    });
