import { closest, distance } from 'fastest-levenshtein';

/** A mistake that the user can fix. Its message says how, and is shown without a stack. */
export class UserError extends Error {
  override name = 'UserError';
}

export function throwIfAny(problems: string[], subject: string): void {
  if (problems.length === 0) return;
  throw new UserError(`${subject}:\n${problems.map((problem) => `  - ${problem}`).join('\n')}`);
}

export function messageOf(error: unknown): string {
  // A failed connection to a name with several addresses has an empty message of its own.
  if (error instanceof AggregateError && !error.message) return messageOf(error.errors[0]);
  return error instanceof Error ? error.message : String(error);
}

/** ` Did you mean "…"?`, or nothing when no name is near. */
export function suggest(typed: string, names: readonly string[], maxDistance = Math.max(2, typed.length / 3)): string {
  if (names.length === 0) return '';
  const withPrefix = names.find((name) => name.endsWith(`:${typed}`));
  const nearest = withPrefix ?? closest(typed, names);
  return withPrefix || distance(typed, nearest) <= maxDistance ? ` Did you mean "${nearest}"?` : '';
}
