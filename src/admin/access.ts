import { Problem } from './problem.js';

/** Each level may do all that the levels before it may do. */
export const LEVELS = ['viewer', 'reader', 'operator'] as const;

/**
 * What a person may do.
 *
 * - A `viewer` sees states, counts, times, types and ids.
 * - A `reader` also sees whatever can quote a payload, searches bodies and exports.
 * - An `operator` also changes things and emits.
 */
export type Access = (typeof LEVELS)[number];

/** Who is signed in. */
export interface Actor {
  /** The audit records this name with each action and each read. */
  name: string;
  access: Access;
}

/** Nobody has a level that is missing or misspelt, so a route that declares none is closed. */
export function may(actor: Actor | undefined, needed: Access): boolean {
  const rank = LEVELS.indexOf(needed);
  return actor !== undefined && rank >= 0 && LEVELS.indexOf(actor.access) >= rank;
}

const WHO_MAY: Partial<Record<Access, string>> = { reader: 'a reader or an operator', operator: 'an operator' };

/** `purpose` completes the words "Only an operator may". `field` is the filter that needs the access, if a filter does. */
export function requireAccess(actor: Actor, needed: Access, purpose: string, field?: string): void {
  if (may(actor, needed)) return;
  const who = WHO_MAY[needed];
  const message = who
    ? `Only ${who} may ${purpose}. You are ${actor.name}, a ${actor.access}. Ask ${who} to do it.`
    : 'This route declares no level of access, so it is closed.';
  throw new Problem(403, 'access_denied', message, field);
}
