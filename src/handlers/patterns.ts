import { escapeRegExp } from '../runtime/escape-regexp.js';
import { toStored } from '../store/db/text.js';

/** `*` alone, a name, or a prefix ending in `*`. */
export const TYPE_PATTERN = /^(\*|[^*]+\*?)$/;

/**
 * One regular expression for a list of type patterns, to be matched against stored types.
 * It means the same to JavaScript and to Postgres.
 */
export function toRegExp(patterns: readonly string[]): string {
  return patterns
    .map((pattern) => {
      if (pattern === '*') return '^(?!inbox:|app:)';
      const literal = escapeRegExp(toStored(pattern.replace(/\*$/, '')));
      return pattern.endsWith('*') ? `^${literal}` : `^${literal}$`;
    })
    .join('|');
}
