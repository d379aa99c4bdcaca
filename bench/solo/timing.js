import { withServer } from '../contenders.js';
import { quantile } from '../measure.js';
import { withDatabase } from '../postgres.js';
import { costOf, percent, whole } from '../report.js';

export async function medianOf(count, measure) {
  const values = [];
  while (values.length < count) values.push(await measure(values.length));
  return quantile(values, 0.5);
}

export async function timed(action) {
  const startedAt = performance.now();
  await action();
  return performance.now() - startedAt;
}

export const withInbox = (postgres, launching, use) =>
  withDatabase(postgres, (database) => withServer(database, launching, use));

/** A row that gives one measured rate as a share of the usual rate. */
export const shareRow = (label, measured, usual) => [
  label,
  `${whole(measured.rate)}/s, ${percent(measured.rate, usual.rate)} of ${whole(usual.rate)}/s`,
  ...costOf(measured),
];
