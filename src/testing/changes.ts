const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && Object.getPrototypeOf(value) === Object.prototype;

/** Objects merge, and anything else replaces. `undefined` removes a field once the result is JSON. */
export function withChanges(sample: unknown, changes: unknown): unknown {
  if (!isRecord(sample) || !isRecord(changes)) return changes;
  const changed = Object.entries(changes).map(([name, value]) => [name, withChanges(sample[name], value)]);
  return { ...sample, ...Object.fromEntries(changed) };
}
