import { tidy } from '../runtime/pasted-text.js';
import { UserError } from '../runtime/user-error.js';

const DEFAULT_WAIT_MS = 60_000;
const SHORTEST_WAIT_MS = 1_000;

/** `Retry-After` is a number of seconds or a date. */
export function retryAfterMs(response: Response): number {
  const value = response.headers.get('retry-after') ?? '';
  const wait = /^\d+(\.\d+)?$/.test(value) ? Number(value) * 1000 : Date.parse(value) - Date.now();
  return Number.isNaN(wait) ? DEFAULT_WAIT_MS : Math.max(wait, SHORTEST_WAIT_MS);
}

/** Such options usually come from `process.env`, and a missing one should stop the start rather than every job. */
export function required(recipe: string, option: string, value: string | undefined): string {
  const given = tidy(value);
  if (!given) throw new UserError(`${recipe} needs "${option}". If it comes from an environment variable, set that.`);
  return given;
}
