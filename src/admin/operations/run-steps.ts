import type { Step } from './bulk.js';

/** Repeats a step of a replay or an erasure to its end. */
export async function runSteps(
  step: (cursor: string | undefined) => Promise<Step>,
  from?: string,
  onProgress?: (count: number) => void,
): Promise<{ count: number; startCursor: string | undefined }> {
  let count = 0;
  let startCursor: string | undefined;
  let cursor = from;
  do {
    const result = await step(cursor);
    count += result.count;
    startCursor ??= result.startCursor ?? undefined;
    cursor = result.nextCursor ?? undefined;
    if (cursor) onProgress?.(count);
  } while (cursor);
  return { count, startCursor };
}
