/** A value that cannot be stored as it is. The message goes on from "The value …", and says how to mend it. */
export class Misfit extends Error {}

export function refuse(why: string): never {
  throw new Misfit(why);
}
