/** Milliseconds on a clock that all processes of this machine share, and that never goes back. */
export const now = () => Number(process.hrtime.bigint() / 1000n) / 1000;
