import { CONTENDERS, US } from './contenders.js';
import { quantile } from './measure.js';
import { OPTIONS } from './options.js';
import { withDatabase } from './postgres.js';
import { addRow, COST_COLUMNS, costOf, figure } from './report.js';

const DETAILS = {
  title: 'Every contender',
  isAppendix: true,
  columns: [
    ...['Work', 'Contender', 'Events/s', "The inbox's ratio", 'p50 ms', 'p99 ms', 'To the handler, ms'],
    ...[...COST_COLUMNS, 'MB', 'Rate of each round'],
  ],
};

const mediansOf = (rounds) =>
  Object.fromEntries(
    Object.keys(rounds[0]).map((field) => [
      field,
      quantile(
        rounds.map((round) => round[field]),
        0.5,
      ),
    ]),
  );

/** The rate of the fastest peer of a kind: 'stock' or 'tuned'. */
export const bestRate = (medians, kind) =>
  Math.max(...Object.entries(medians).map(([name, { rate }]) => (CONTENDERS[name].peer === kind ? rate : 0))) ||
  undefined;

/**
 * Measures the contenders in alternating order, each time on an empty database. Resolves to each contender's medians.
 * A peer that is behind another peer of its kind decides no ratio. So it skips the next round, unless it is in `always`.
 */
export async function compare(postgres, { title, measure, contenders, always = [], rounds }) {
  const results = new Map(contenders.map((name) => [name, []]));
  let medians = {};
  const isBehind = (name, kind = CONTENDERS[name].peer) =>
    kind && !always.includes(name) && medians[name]?.rate < bestRate(medians, kind);
  for (let round = 0; round < (OPTIONS.rounds ?? rounds); round++) {
    for (const name of round % 2 === 0 ? contenders : contenders.toReversed())
      if (!isBehind(name)) results.get(name).push(await withDatabase(postgres, (database) => measure(database, name)));
    medians = Object.fromEntries([...results].map(([name, measured]) => [name, mediansOf(measured)]));
  }
  for (const [name, measured] of results) {
    const { rate, p50, p99, toHandler, peakMb } = medians[name];
    const rates = measured.map((round) => figure(round.rate)).join('; ');
    const ratio = name === US ? undefined : medians[US]?.rate / rate;
    addRow(DETAILS, [title, name, rate, ratio, p50, p99, toHandler, ...costOf(medians[name]), peakMb, rates]);
  }
  return medians;
}
