// An id is a time in milliseconds followed by six digits: see `new_id` in the migrations.

export function timeOf(id: string): Date {
  return new Date(Number(id.slice(0, -6)));
}

/** In milliseconds, or Infinity if there are none. */
export const earliestOf = (ids: string[]): number =>
  ids.reduce((first, id) => Math.min(first, timeOf(id).getTime()), Infinity);

/** The lowest id of this millisecond. */
export function idAt(time: Date): bigint {
  return BigInt(time.getTime()) * 1_000_000n;
}

export const MAX_ID = 2n ** 63n - 1n;
