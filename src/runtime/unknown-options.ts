import { suggest, UserError } from './user-error.js';

/** Words from other libraries. They are spelt too differently from our names for `suggest` to find those. */
const OUR_NAMES = new Map([
  ['attempts', 'maxAttempts'],
  ['retries', 'maxAttempts'],
  ['maxRetries', 'maxAttempts'],
  ['backoff', 'retryDelayMs'],
  ['secret', 'secretEnv'],
  ['key', 'secretEnv'],
  ['schema', 'events'],
  ['schemas', 'events'],
]);

function hintFor(name: string, known: readonly string[]): string {
  const ours = OUR_NAMES.get(name);
  return suggest(ours && known.includes(ours) ? ours : name, known) || ` Use one of: ${known.join(', ')}.`;
}

/**
 * One sentence for each name in `given` that is not known, with the nearest known name. No sentence quotes a value.
 *
 * @param what Ends the sentence `"evnts" is not …`, as in `an option of portal()`.
 */
export function unknownOptions(given: object, known: readonly string[], what: string): string[] {
  return Object.keys(given)
    .filter((name) => !known.includes(name))
    .map((name) => `${JSON.stringify(name)} is not ${what}.${hintFor(name, known)}`);
}

/**
 * Throws unless `given` is an object that has only known names. `owner` is the function that takes the options, and
 * `advice` ends the message.
 */
export function refuseUnknownOptions(owner: string, given: unknown, known: readonly string[], advice = ''): void {
  // The user may have passed a signing key in place of the options, so the message does not quote the value.
  if (typeof given !== 'object' || given === null || Array.isArray(given))
    throw new UserError(`${owner} takes an object of options, such as { ${known[0]}: … }.${advice}`);
  const problems = unknownOptions(given, known, `an option of ${owner}`);
  if (problems.length > 0) throw new UserError(problems.join('\n') + advice);
}
