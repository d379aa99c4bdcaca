/** Milliseconds on a clock that all processes of this machine share, and that never goes back. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;

const AHEAD_MS = Date.now() - now();

/** A time from the admin API, on the clock of `now()`. */
export const timeOf = (text) => Date.parse(text) - AHEAD_MS;

/** The two clocks differ by up to this much. Two times that are closer than this may be in either order. */
export const CLOCK_ERROR_MS = 10;
