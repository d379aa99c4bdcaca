import { setTimeout as sleep } from 'node:timers/promises';

const REST_FACTOR = 2;
// Short enough not to hold up a shutdown.
const MAX_REST_MS = 500;

/** Makes a pass that has more to do rest twice as long as it worked, so that it yields when the database is busy. */
export const paced = (pass: () => Promise<boolean>) => async (): Promise<boolean> => {
  const startedAt = performance.now();
  const more = await pass();
  if (more) await sleep(Math.min((performance.now() - startedAt) * REST_FACTOR, MAX_REST_MS));
  return more;
};
