import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, open, rename, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';

const REMOVE_ALL = { recursive: true, force: true, maxRetries: 3 };

/** The job is about to be recorded as done, so the new name must survive a power cut. Windows cannot sync a folder. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

/** Runs `download` with a `save` that writes a draft. The draft moves to `path` only if `download` succeeds. */
export async function downloadToPath<Result>(
  path: string,
  eventId: string,
  download: (save: (stream: Readable) => Promise<void>) => Promise<Result>,
): Promise<Result> {
  const folder = dirname(path);
  // Named after the event, so that the next attempt clears what a crashed one left.
  const drafts = join(folder, `.${eventId}.partial`);
  await rm(drafts, REMOVE_ALL);
  // An attempt that has timed out may still be cleaning up, so each has a folder of its own.
  const own = join(drafts, randomUUID());
  await mkdir(own, { recursive: true, mode: 0o700 });
  try {
    const draft = join(own, 'draft');
    const result = await download((stream) => pipeline(stream, createWriteStream(draft, { flush: true, mode: 0o600 })));
    await rename(draft, path);
    await syncFolder(folder);
    return result;
  } finally {
    await rm(own, REMOVE_ALL);
    // It fails if a later attempt is using the folder, or has removed it.
    await rmdir(drafts).catch(() => {});
  }
}
