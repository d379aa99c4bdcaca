import { Counter, Histogram, Registry } from 'prom-client';

export type Metrics = ReturnType<typeof createMetrics>;

/** Labels hold only names from the user's own code and fixed words, so a sender cannot add a series. */
export function createMetrics() {
  const registry = new Registry();
  const registers = [registry];
  return {
    registry,
    deliveries: new Counter({
      name: 'webhook_inbox_deliveries_total',
      help: 'Deliveries by source and outcome.',
      labelNames: ['source', 'outcome'],
      registers,
    }),
    answerSeconds: new Histogram({
      name: 'webhook_inbox_answer_seconds',
      help: 'Time from the headers of a delivery to its answer.',
      buckets: [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10],
      registers,
    }),
    attempts: new Counter({
      name: 'webhook_inbox_attempts_total',
      help: 'Attempts by handler and outcome.',
      labelNames: ['handler', 'outcome'],
      registers,
    }),
  };
}

/**
 * Shows each combination of these labels as 0 until it is first counted. Prometheus's `increase()` needs that 0: it
 * sees no rise in a series that begins at 50.
 */
export function startAtZero<Label extends string>(
  counter: Counter<Label>,
  labels: Record<Label, Iterable<string>>,
): void {
  const combinations = Object.entries<Iterable<string>>(labels).reduce<object[]>(
    (earlier, [label, values]) =>
      [...values].flatMap((value) => earlier.map((others) => ({ ...others, [label]: value }))),
    [{}],
  );
  for (const combination of combinations) counter.inc(combination, 0);
}
