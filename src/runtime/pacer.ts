import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';

// A delivery needs several turns of the event loop, and waits for one slice in each.
const SLICE_MS = 0.1;

/** For a long computation in the process that answers deliveries. Await the result after each small step. */
export function createPacer(): () => Promise<void> | undefined {
  let sliceEndsAt = performance.now() + SLICE_MS;
  return () => {
    if (performance.now() < sliceEndsAt) return undefined;
    return nextTurn().then(() => {
      sliceEndsAt = performance.now() + SLICE_MS;
    });
  };
}
