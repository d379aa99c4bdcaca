// The promises of joins: groups whose parts are emitted events.
import { isJoinEvent, PART } from './handlers.js';
import { actionsOf, commitsOfApp, firstCommitsOf, firstListedAt, groupBy } from './history.js';

/** A join's event has the group's key in its dedupe key. Retention can empty that before the event is first listed. */
const groupKeyOf = ({ firstSeen }, id) => /#([\da-f-]{36})/.exec(firstSeen.get(id).dedupeKey)?.[1];

export const isOfCompleteGroup = (run, { groups }, id) =>
  groups.some(({ key, state }) => state === 'complete' && key === (groupKeyOf(run, id) ?? key));

/** Each join that a part has named, with the commits of its parts, and its events by their last word. */
function* joinsOf(run, end) {
  const groupIn = (call) => call.group ?? call.emitted?.[0]?.[2]?.group;
  const commits = [...firstCommitsOf(run, end, groupIn), ...commitsOfApp(run.emits.filter(groupIn))];
  const parts = commits.map((commit) => ({ ...commit, ...groupIn(commit.call) }));
  const byName = groupBy(parts, ({ kind, id }) => `${kind} ${id}`);
  for (const { source, kind, groupId } of end.groups)
    if (source === 'app' && !byName.has(`${kind} ${groupId}`)) byName.set(`${kind} ${groupId}`, []);

  for (const [name, parts] of byName) {
    const group = end.groups.find(({ source, kind, groupId }) => source === 'app' && `${kind} ${groupId}` === name);
    const eventsOf = (outcome, key) =>
      end.events.filter(({ id, type }) => type === `app:${group?.kind}.${outcome}` && groupKeyOf(run, id) === key);
    const total = group?.total ?? parts[0].of.length ?? parts[0].of;
    yield {
      name,
      total,
      parts,
      hasAll: (test) => new Set(parts.filter(test).map(({ part }) => part)).size === total,
      ...Object.fromEntries(['complete', 'changed', 'incomplete'].map((each) => [each, eventsOf(each, group?.key)])),
      mayBeComplete: eventsOf('complete', undefined).length > 0,
    };
  }
}

export const JOIN_INVARIANTS = {
  '3: a join completes once, if and only if all its parts have committed': {
    *check(run, end) {
      for (const { name, complete, mayBeComplete, hasAll } of joinsOf(run, end)) {
        if (complete.length > 1) yield `${name} completed ${complete.length} times.`;
        if (complete.length === 0 && !mayBeComplete && hasAll(({ isSure }) => isSure))
          yield `${name} has all its parts, and did not complete.`;
        if (complete[0] && !hasAll(({ from }) => from < firstListedAt(run, complete[0].id)))
          yield `${name} completed without one of its parts.`;
      }
    },
  },

  '3: a join changes only for a new part, and does not time out when it is complete': {
    *check(run, end) {
      for (const { name, total, parts, complete, changed, incomplete } of joinsOf(run, end)) {
        // The app's emits with one key are one event, unless a conflict is released. Each job emits an event of its own.
        const hasReleased = actionsOf(run, 'release').length > 0;
        const { size } = new Set(
          parts.map(({ call }) => call.id ?? `${call.key} ${hasReleased && call.payload.edition}`),
        );
        if (changed.length > Math.max(0, size - total))
          yield `${name} has ${size} parts, and changed ${changed.length} times.`;
        if (complete[0] && incomplete.some(({ id }) => BigInt(id) > BigInt(complete[0].id)))
          yield `${name} timed out after it completed.`;
      }
    },
  },

  "3: parts() yields a join's parts in order, and skips only erased parts": {
    *check(run, { events }) {
      const hasErasedParts = events.some(({ type, erasedBy }) => type === PART && erasedBy === 'operator');
      for (const { jobs, places } of run.calls) {
        const event = events.find(({ id }) => id === jobs[0].eventId);
        if (!places || !event || !isJoinEvent(event)) continue;
        const isWhole = !event.type.endsWith('.incomplete') && !hasErasedParts;
        if (
          places.some((place, index) => place <= places[index - 1]) ||
          (isWhole && places.length !== jobs[0].payload.total)
        )
          yield `The ${event.type} ${event.id} had the parts [${places}].`;
      }
    },
  },
};
