import { closest, distance } from 'fastest-levenshtein';

/** ` Did you mean "…"?`, or nothing when no name is near. */
export function suggest(typed: string, names: readonly string[]): string {
  if (names.length === 0) return '';
  const withPrefix = names.find((name) => name.endsWith(`:${typed}`));
  const nearest = withPrefix ?? closest(typed, names);
  return withPrefix || distance(typed, nearest) <= Math.max(2, typed.length / 3) ? ` Did you mean "${nearest}"?` : '';
}
