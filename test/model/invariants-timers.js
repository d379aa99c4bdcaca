// The promises of `schedule` and `unschedule`. Calls that were in progress together may have committed in either order.
import { CLOCK_ERROR_MS, timeOf } from './clock.js';
import { TIMER } from './handlers.js';
import { commitsOfApp, firstCommitsOf, firstListedAt, groupBy } from './history.js';

const timersIn = (events) => events.filter(({ type }) => type === TIMER);
export const isWithdrawn = ({ erasedBy }) => erasedBy === 'schedule' || erasedBy === 'unschedule';

/** The calls that committed, or may have, each with its `key` and `verb`. The calls of a replay are not among them. */
function movesOf(run, end) {
  return [...firstCommitsOf(run, end, ({ timer }) => timer), ...commitsOfApp(run.timerCalls)].map((commit) => {
    const { key, payload } = commit.call.timer ?? commit.call;
    return { ...commit, key, verb: payload ? 'schedule' : 'unschedule' };
  });
}

/** Whether this move can have made this timer. */
const hasSet = ({ verb, parentId, isSure, call }, timer) =>
  verb === 'schedule' &&
  (parentId ?? null) === timer.parentId &&
  (parentId !== undefined || !isSure || call.answer.body.eventId === timer.id);

/**
 * Each timer, with the later moves of its key. Those in `surely` committed after the timer was set, and before it was
 * due. Those in `perhaps` may have done so.
 */
function* timersOf(run, end) {
  const moves = movesOf(run, end);
  for (const timer of timersIn(end.events)) {
    const candidates = moves.filter((move) => hasSet(move, timer));
    const sure = candidates.filter(({ isSure }) => isSure);
    const setters = sure.length > 0 ? sure : candidates;
    const from = Math.min(...setters.map((move) => move.from));
    const to = Math.min(sure[0]?.to ?? Infinity, firstListedAt(run, timer.id));
    const dueAt = timeOf(timer.notBefore);
    const keys = setters.map(({ key }) => key);
    const rivals = moves.filter((move) => keys.includes(move.key) && !(setters.length === 1 && move === setters[0]));
    yield {
      timer,
      setters,
      keys,
      perhaps: rivals.filter((move) => move.to > from && move.from < dueAt + CLOCK_ERROR_MS),
      surely:
        new Set(keys).size === 1 ? rivals.filter((move) => move.from > to && move.to < dueAt - CLOCK_ERROR_MS) : [],
    };
  }
}

/** An operator's erasure overwrites `erasedBy`, and can do so before any listing has shown the withdrawal. */
export function wasWithdrawn(run, end, id) {
  if (firstListedAt(run, id, isWithdrawn) < Infinity) return true;
  if (run.firstSeen.get(id).type !== TIMER) return false;
  const erasedAt = firstListedAt(run, id, ({ erasedBy }) => erasedBy);
  const lastWhole = run.listings.findLast(({ at }) => at < erasedAt)?.at ?? 0;
  const { perhaps } = [...timersOf(run, end)].find(({ timer }) => timer.id === id);
  return perhaps.some(({ from, to }) => from < erasedAt && to >= lastWhole);
}

export const TIMER_INVARIANTS = {
  '3: a type and key have one waiting timer': {
    evenIfUnfinished: true,
    *check({ listings }) {
      for (const { at, events } of listings) {
        const waiting = timersIn(events).filter(
          ({ erasedBy, notBefore }) => !erasedBy && timeOf(notBefore) > at + CLOCK_ERROR_MS,
        );
        for (const [key, { length }] of groupBy(waiting, ({ dedupeKey }) => dedupeKey.split(':').at(-1)))
          if (length > 1) yield `${length} timers waited for ${key}.`;
      }
    },
  },

  '3: a call of schedule makes one timer if it commits, and none otherwise': {
    *check(run, end) {
      for (const move of movesOf(run, end).filter(({ isSure, verb }) => isSure && verb === 'schedule')) {
        const { length } = timersIn(end.events).filter((timer) => hasSet(move, timer));
        // Of the calls for one timer that share a commit, only the last call makes an event.
        const sharesACommit = movesOf(run, end).some(
          (other) =>
            other.parentId &&
            move.parentId &&
            other.parentId !== move.parentId &&
            other.key === move.key &&
            other.from < move.to &&
            other.to > move.from,
        );
        if (length > 1 || (length === 0 && !sharesACommit)) yield `A call for ${move.key} made ${length} timers.`;
      }
      for (const { timer, setters } of timersOf(run, end))
        if (setters.length === 0) yield `No committed call set the timer ${timer.id}.`;
    },
  },

  '3: the call that commits last decides the timer': {
    *check(run, end) {
      for (const { timer, surely } of timersOf(run, end))
        if (surely.length > 0 && !timer.erasedBy) yield `The timer ${timer.id} outlived a later ${surely[0].verb}.`;
    },
  },

  '3: only a later call withdraws a timer, and a replay does not': {
    *check(run, end) {
      const all = [...timersOf(run, end)];
      for (const [index, { timer, keys, perhaps }] of all.entries()) {
        if (isWithdrawn(timer) && !perhaps.some(({ verb }) => verb === timer.erasedBy))
          yield `The timer ${timer.id} was withdrawn by no call of ${timer.erasedBy}.`;
        const hasHeir = all.slice(index + 1).some((newer) => newer.keys.some((key) => keys.includes(key)));
        if (timer.erasedBy === 'schedule' && !hasHeir) yield `The timer ${timer.id} was replaced by no newer timer.`;
      }
    },
  },

  '3: a timer makes no conflict': {
    *check(_run, { events, held }) {
      for (const { id, originalId } of held)
        if (timersIn(events).some((timer) => timer.id === originalId)) yield `${id} is held for ${originalId}.`;
    },
  },

  '3: a timer never runs before it is due, or after it was replaced or called off': {
    *check(run, end) {
      for (const { timer, surely } of timersOf(run, end)) {
        const calls = run.calls.filter(({ jobs }) => jobs[0].eventId === timer.id);
        if (calls.some(({ startedAt }) => startedAt < timeOf(timer.notBefore) - CLOCK_ERROR_MS))
          yield `The timer ${timer.id} ran early.`;
        if (surely.length === 0 && firstListedAt(run, timer.id, isWithdrawn) === Infinity) continue;
        if (calls.length > 0) yield `The withdrawn timer ${timer.id} ran.`;
        for (const { state } of timer.jobs)
          if (state !== 'cancelled') yield `The withdrawn timer ${timer.id} has a ${state} job.`;
      }
    },
  },
};
