import { suggest } from '../runtime/user-error.js';

// Our lists fall behind the senders', and a real name is often a few letters from another: customers/enable is not a
// misspelling of customers/delete. So only a name that is this near is suggested.
const MAX_TYPO_DISTANCE = 2;

/** ` Did you mean "…"?` for an event type that looks misspelt, or else nothing. */
export const suggestType = (typed: string, listed: readonly string[]): string =>
  suggest(typed, listed, MAX_TYPO_DISTANCE);
