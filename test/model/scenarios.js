import fc from 'fast-check';
import { FLOWS } from './handlers.js';
import { STEPS } from './steps.js';

/** What a scenario does with encryption keys. */
export const KEY_PLANS = {
  none: {},
  fixed: { startsWithKey: true },
  'turn-on': { changesKeys: true },
  rotate: { startsWithKey: true, changesKeys: true },
};

const someOf = (items, least, most) =>
  fc.subarray(items, { minLength: Math.min(least, items.length), maxLength: Math.min(most, items.length) });

/**
 * The scenarios of one seed, as `play` takes them. Each has only a few handlers and a few kinds of
 * step, so that those few meet often. With every kind in every run, two given features would seldom touch the same job.
 * `without` names steps and roles to leave out. With `focus`, each scenario has one of those roles. The scenarios take
 * turns at the plans that `keys` names. One scenario in `viewerEvery` has a viewer.
 */
export function scenariosOf(seed, count, { keys = Object.keys(KEY_PLANS), viewerEvery = 1, ...options } = {}) {
  const lists = keys.map((plan) => sample(seed, count, { ...options, ...KEY_PLANS[plan] }));
  return Array.from({ length: count }, (_, run) => ({
    ...lists[run % lists.length][run],
    hasViewer: run % viewerEvery === 0,
  }));
}

function sample(seed, count, { without = [], focus, startsWithKey, changesKeys }) {
  const flows = FLOWS.filter((flow) => !flow.some((role) => without.includes(role)));
  const kinds = Object.keys(STEPS).filter((kind) => !without.includes(kind));
  const always = kinds.filter((kind) => STEPS[kind].always || (changesKeys && STEPS[kind].changesKeys));
  const optional = kinds.filter((kind) => !STEPS[kind].always && !STEPS[kind].changesKeys);
  const focused = flows.filter((flow) => flow.some((role) => focus?.includes(role)));
  if (focus && focused.length === 0) throw new Error(`No flow has one of these handlers: ${focus.join(', ')}.`);
  const chosen = focus
    ? fc.tuple(someOf(focused, 1, 2), someOf(flows, 0, 1)).map((lists) => lists.flat())
    : someOf(flows, 1, 3);
  const scenario = fc.tuple(chosen, someOf(optional, 5, 12)).chain(([someFlows, someKinds]) => {
    const roles = [...new Set(someFlows.flat())];
    const step = fc.oneof(
      ...[...always, ...someKinds].map((kind) => ({
        weight: STEPS[kind].weight,
        arbitrary: fc.record({ do: fc.constant(kind), ...STEPS[kind].fields(fc.constantFrom(...roles)) }),
      })),
    );
    const steps = fc.array(step, { minLength: changesKeys ? 400 : 300, maxLength: changesKeys ? 400 : 300 });
    return steps.map((steps) => ({ roles, startsWithKey, steps }));
  });
  // The trip through JSON drops the fields that are undefined.
  return JSON.parse(JSON.stringify(fc.sample(fc.noBias(scenario), { seed, numRuns: count })));
}
