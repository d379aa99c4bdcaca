// The promises of partitions. They are checked against the times at which the handlers were called, on both replicas.
import { HANDLERS } from './handlers.js';
import { groupBy, keptItsLease } from './history.js';

/** Each partition that has this limit, with its calls. After a rename without `formerly`, each name has its own limits. */
function* partitionsOf(run, limit) {
  const limitOf = ({ role }) => HANDLERS[role].options.partition?.[limit];
  const nameOf = ({ role, name, jobs }) =>
    `${jobs[0].partitionKey} of ${run.handlers[role].lostItsHistory ? name : role}`;
  for (const [name, calls] of groupBy(run.calls.filter(limitOf), nameOf))
    yield { name, calls, limit: limitOf(calls[0]) };
}

export const PARTITION_INVARIANTS = {
  "4: a partition's concurrency holds across replicas": {
    evenIfUnfinished: true,
    *check(run) {
      for (const { name, calls, limit } of partitionsOf(run, 'concurrency')) {
        for (const { startedAt: time } of calls) {
          const { length } = calls.filter(
            (call) => call.startedAt <= time && time < (call.endedAt ?? Infinity) && keptItsLease(run, call, time),
          );
          if (length > limit) yield `The partition ${name} ran ${length} calls at once.`;
        }
      }
    },
  },

  "4: a partition's rate limit holds across replicas": {
    evenIfUnfinished: true,
    *check(run) {
      for (const { name, calls, limit } of partitionsOf(run, 'rateLimit')) {
        const starts = calls
          .filter((call) => keptItsLease(run, call, call.startedAt))
          .map(({ startedAt }) => startedAt);
        for (const time of starts) {
          const { length } = starts.filter((other) => time <= other && other < time + limit.perMs);
          if (length > limit.max) yield `The partition ${name} started ${length} calls in ${limit.perMs} ms.`;
        }
      }
    },
  },
};
