/** A value that cannot be stored as it is. The message completes "The value …", and says how to fix it. */
export class Misfit extends Error {}

export function refuse(why: string): never {
  throw new Misfit(why);
}
