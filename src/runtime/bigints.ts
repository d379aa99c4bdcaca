// Math.min and Math.max take no bigint.
export const smallest = (...ids: bigint[]) => ids.sort((a, b) => Number(a - b))[0] as bigint;
export const largest = (...ids: bigint[]) => ids.sort((a, b) => Number(b - a))[0] as bigint;
