import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

const LONGEST_PAUSE_MS = 200;

/** Resolves to the first truthy result of `check`. A throw counts as "not yet". */
export async function eventually(check, timeoutMs = 20_000, everyMs = 25) {
  const startedAt = Date.now();
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    const waitedMs = Date.now() - startedAt;
    if (waitedMs > timeoutMs) throw new Error(`Still not true after ${timeoutMs} ms: ${check}`, { cause });
    // A long wait checks less often, so that the checks leave the CPU to the work that they wait for.
    await sleep(Math.max(everyMs, Math.min(waitedMs / 10, LONGEST_PAUSE_MS)));
  }
}
