// Plays many scenarios side by side, and makes those that fail as short as it can.
import { ROOT } from '../support/child.js';
import { play } from './play.js';
import { scenariosOf } from './scenarios.js';

/** A run mostly waits, for polls and for leases. */
export const RUNS_AT_ONCE = 3;

/** Fields that a step can do without, and that only make it harder to read. */
const OPTIONAL = ['replica', 'later', 'force', 'idleToo', 'afterLease', 'freezeAfterReads', 'killAfterStatements'];

const keeping = (scenario, isKept) => ({ ...scenario, steps: scenario.steps.filter(isKept) });

/** Ways to make a scenario smaller, with those that remove the most first. Each lists its candidates. */
const REDUCTIONS = [
  ({ startsWithKey, ...rest }) => (startsWithKey ? [rest] : []),
  (scenario) =>
    [...new Set(scenario.steps.map((step) => step.do))].map((kind) => keeping(scenario, (step) => step.do !== kind)),
  ({ roles, ...scenario }) =>
    roles.map((role) =>
      keeping({ roles: roles.filter((other) => other !== role), ...scenario }, (step) => step.role !== role),
    ),
  (scenario) => scenario.steps.map((removed) => keeping(scenario, (step) => step !== removed)).reverse(),
  ({ steps, ...scenario }) =>
    steps.flatMap((step, index) =>
      OPTIONAL.filter((field) => field in step).map((field) => {
        const { [field]: _, ...rest } = step;
        return { ...scenario, steps: steps.with(index, rest) };
      }),
    ),
];

/**
 * Removes steps, handlers and fields for as long as the same invariant breaks. fast-check's own shrinking plays one
 * candidate at a time, and starts again after each success, which takes too long with runs of several seconds.
 */
export async function shrink(lab, failure, runsAtOnce = RUNS_AT_ONCE) {
  let best = failure;
  for (const candidatesOf of REDUCTIONS) {
    for (let refused = 0; ; ) {
      const candidates = candidatesOf(best.scenario).slice(refused, refused + runsAtOnce);
      if (candidates.length === 0) break;
      const results = await Promise.all(candidates.map((scenario) => play(lab, scenario)));
      const breaches = results.map((broken) => broken.find(({ invariant }) => invariant === failure.invariant));
      const index = breaches.findIndex(Boolean);
      best = { ...best, ...breaches[index] };
      refused += index < 0 ? candidates.length : index;
    }
  }
  return best;
}

/** Resolves to the shortest failure of each invariant that broke: `{ seed, run, scenario, invariant, detail }`. */
export async function search(lab, { seed, runs, runsAtOnce = RUNS_AT_ONCE, onFailure, ...options }) {
  const queue = scenariosOf(seed, runs, options).entries();
  const failures = new Map();
  async function work() {
    for (const [run, scenario] of queue) {
      for (const breach of await play(lab, scenario)) {
        const failure = { seed, run, ...breach };
        onFailure?.(failure);
        if (!(failures.get(breach.invariant)?.scenario.steps.length <= breach.scenario.steps.length))
          failures.set(breach.invariant, failure);
      }
    }
  }
  await Promise.all(Array.from({ length: runsAtOnce }, work));
  return [...failures.values()];
}

export function describeFailure({ seed, run, scenario, invariant, detail }, build = ROOT) {
  return [
    `Promise ${invariant}`,
    `  ${detail}`,
    ...(seed === undefined ? [] : [`  Seed ${seed}, run ${run}`]),
    `  Handlers: ${scenario.roles.join(', ')}`,
    ...(scenario.startsWithKey ? ['  With an encryption key from the start'] : []),
    ...scenario.steps.map((step) => `    ${JSON.stringify(step)}`),
    '  To play it again:',
    `    node test/model/run.js${build === ROOT ? '' : ` --build ${build}`} --play '${JSON.stringify(scenario)}'`,
  ].join('\n');
}
