import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Resolves to the first truthy result of `check`. A throw counts as "not yet". */
export async function eventually(check, timeoutMs = 20_000, everyMs = 25) {
  const endsAt = Date.now() + timeoutMs;
  for (;;) {
    let cause;
    try {
      const result = await check();
      if (result) return result;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > endsAt) throw new Error(`Still not true after ${timeoutMs} ms: ${check}`, { cause });
    await sleep(everyMs);
  }
}
