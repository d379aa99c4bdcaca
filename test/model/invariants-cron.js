// The promises of cron handlers. That ticks go on after any fault is checked by the wait at the end of a run, in play.js.
import { CLOCK_ERROR_MS, timeOf } from './clock.js';
import { HANDLERS, roleOf, TICK } from './handlers.js';
import { actionsOf, actionsOn, forcedErasures, groupBy, isAcknowledged, keptItsLease } from './history.js';

/** Oldest first. A tick's dedupe key has its time and its handler's stored name. */
const ticksOf = ({ firstSeen }, { events }) =>
  events
    .filter(({ type }) => type === TICK)
    .map((event) => {
      const [, scheduledAt, storedName] = /^tick:(.+Z):(.+)$/.exec(firstSeen.get(event.id).dedupeKey);
      return { ...event, scheduledAt, storedName, role: roleOf(storedName), madeAt: timeOf(event.receivedAt) };
    });

export const CRON_INVARIANTS = {
  '2: a cron handler has one tick for a time, and only for the times of its expression': {
    *check(run, end) {
      for (const [role, ticks] of groupBy(ticksOf(run, end), ({ role }) => role)) {
        for (const [index, { scheduledAt, madeAt }] of ticks.entries()) {
          if (scheduledAt <= ticks[index - 1]?.scheduledAt)
            yield `${role} got ${scheduledAt} after ${ticks[index - 1].scheduledAt}.`;
          const time = timeOf(scheduledAt);
          if (Date.parse(scheduledAt) % HANDLERS[role].everyMs !== 0 || time > madeAt || time < run.openedAt)
            yield `${role} got a tick for ${scheduledAt}.`;
        }
      }
    },
  },

  '3: a tick has one job, of its own handler': {
    *check(run, end) {
      for (const { id, role, jobs } of ticksOf(run, end)) {
        const handlers = jobs.map(({ handler }) => handler);
        const isForgotten = jobs.length === 0 && actionsOf(run, 'forget').some((action) => action.role === role);
        if (!isForgotten && handlers.map(roleOf).join() !== role)
          yield `The tick ${id} of ${role} has jobs of [${handlers}].`;
      }
    },
  },

  '4: no tick is made before the first call of the previous tick has ended': {
    *check(run, end) {
      for (const [name, ticks] of groupBy(ticksOf(run, end), ({ storedName }) => storedName)) {
        for (const [index, { id, madeAt }] of ticks.slice(1).entries()) {
          const previous = { handler: name, eventId: ticks[index].id };
          const [call] = run.callsOf(previous);
          // A tick that is ended before its call holds nothing up, and a replay can run that tick later.
          const endings = [...actionsOn(run, 'cancel', previous), ...forcedErasures(run)];
          if (!call || endings.some(({ sentAt }) => sentAt < call.startedAt)) continue;
          // A crash can count as an attempt before the handler is called.
          const hasCrashed = ticks[index].attempts.some(({ finishedAt }) => timeOf(finishedAt) < call.startedAt);
          if (!hasCrashed && madeAt < call.endedAt - CLOCK_ERROR_MS && keptItsLease(run, call, madeAt))
            yield `${name} got the tick ${id} while it was busy with ${previous.eventId}.`;
        }
      }
    },
  },

  '6: a paused cron handler gets no tick': {
    evenIfUnfinished: true,
    *check(run) {
      for (const { id, role, madeAt } of ticksOf(run, { events: run.events })) {
        if (run.handlers[role].lostItsHistory) continue;
        const earlier = run.actions.filter((action) => action.role === role && action.sentAt < madeAt + CLOCK_ERROR_MS);
        const pause = earlier.findLast(({ verb }) => verb === 'pause');
        if (!pause || !isAcknowledged(pause) || pause.answeredAt > madeAt - CLOCK_ERROR_MS) continue;
        const mayComeLater = (action) => !(isAcknowledged(action) && action.answeredAt < pause.sentAt);
        if (!earlier.some((action) => action.verb === 'resume' && mayComeLater(action)))
          yield `${role} got the tick ${id} while it was paused.`;
      }
    },
  },
};
