import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { messageOf } from './user-error.js';

export interface Loop {
  /** Resolves when the pass in progress has ended. */
  stop(): Promise<void>;
}

/**
 * Runs `pass` every `everyMs`, which may be a function that gives each wait. A pass that returns true has more to do,
 * and runs again at once. When several passes in a row fail, only the first failure and the recovery are logged.
 */
export function repeat(
  task: string,
  everyMs: number | (() => number),
  log: Logger,
  pass: () => Promise<unknown>,
): Loop {
  const waitMs = typeof everyMs === 'number' ? () => everyMs : everyMs;
  const stopping = new AbortController();
  const { signal } = stopping;
  const ended = (async () => {
    let failing = false;
    while (!signal.aborted) {
      let more = false;
      try {
        more = (await pass()) === true;
        if (failing) log.info({ task }, 'background task works again');
        failing = false;
      } catch (error) {
        if (!failing && !signal.aborted) log.error({ task, cause: messageOf(error) }, 'background task failed');
        failing = true;
      }
      if (!more) await sleep(waitMs(), undefined, { signal }).catch(() => {});
    }
  })();
  return {
    stop() {
      stopping.abort();
      return ended;
    },
  };
}

/** Waits for `work`, but no longer than `ms`. Resolves to whether it ended in time. */
export async function within(ms: number, work: Promise<unknown>): Promise<boolean> {
  const timer = new AbortController();
  try {
    return await Promise.race([work.then(() => true), sleep(ms, false, { signal: timer.signal })]);
  } finally {
    timer.abort();
  }
}

/** Waits for `condition`, but no longer than `ms`. Resolves to whether it came true. */
export async function until(condition: () => boolean, ms: number, signal?: AbortSignal): Promise<boolean> {
  const endsAt = performance.now() + ms;
  for (let pause = 1; !condition(); pause = Math.min(pause + 1, 20)) {
    if (signal?.aborted || performance.now() >= endsAt) return false;
    await sleep(pause);
  }
  return true;
}

/** Does not wait long, since a pass may be stuck on a silent database. */
export async function stopLoops(loops: Loop[]): Promise<void> {
  await within(1_000, Promise.all(loops.map((loop) => loop.stop())));
}

/** Returns a function that runs the steps given to it one after another, whether or not earlier ones failed. */
export function createMutex(): <Result>(step: () => Promise<Result>) => Promise<Result> {
  let last: Promise<unknown> = Promise.resolve();
  return (step) => {
    const result = last.then(step);
    last = result.catch(() => {});
    return result;
  };
}

/** How often a process shows that it is alive: four times in a lease, or more. */
export const heartbeatMs = (leaseSeconds: number) => Math.min(3_000, leaseSeconds * 250);
