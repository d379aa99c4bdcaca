import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { mkdir, open, rename, rm } from 'node:fs/promises';
import { join, posix, resolve } from 'node:path';
import { unescape as decodeLeniently } from 'node:querystring';
import { pipeline } from 'node:stream/promises';
import sanitize from 'sanitize-filename';
import type { Handler, HandlerContext, HandlerOptions } from '../handlers/define.js';
import { PermanentError } from '../handlers/errors.js';
import type { EventOf } from '../sources/event-types.js';
import type { Reach } from './guarded-get.js';
import { required } from './http.js';

type Generation = EventOf<'portal:generation'>;

export interface DownloadedFile {
  path: string;
  bytes: number;
}

export interface DownloadFileOptions extends HandlerOptions<Generation>, Reach {
  dir: string | undefined;
  maxBytes?: number;
  /** For a portal source of another name. */
  source?: string;
  /** Runs once the file is in place. */
  handle?(file: DownloadedFile, event: Generation, context: HandlerContext): unknown;
}

/** The event's id keeps two files of one name apart, and the name from starting with a dot or a dash. */
function fileName(event: Generation, url: URL): string {
  const name = sanitize(decodeLeniently(posix.basename(url.pathname)).replace(/\p{C}/gu, '').slice(-70).toWellFormed());
  return `${event.id}-${name || 'download'}`;
}

/** The job is about to be recorded as done, so the new name must survive a power cut. Windows cannot sync a folder. */
async function syncFolder(path: string): Promise<void> {
  if (process.platform === 'win32') return;
  const folder = await open(path);
  await folder.sync().finally(() => folder.close());
}

/** Saves the file of a `portal:generation` event, whole or not at all. */
export function downloadFile(settings: DownloadFileOptions): Handler<'portal:generation'> {
  const { dir, maxBytes = 256 * 2 ** 20, source = 'portal', handle, allowHttp, allowAddresses, ...options } = settings;
  const folder = resolve(required('downloadFile', 'dir', dir));
  return {
    ...options,
    on: `${source}:generation` as Generation['type'],
    async handle(event, context) {
      const url = URL.parse(event.payload.downloadUrl);
      if (!url) throw new PermanentError('The event has no valid downloadUrl.');
      // Loaded here because its HTTP client would slow every start.
      const { guardedGet } = await import('./guarded-get.js');
      const path = join(folder, fileName(event, url));
      // Named after the event, so that the next attempt clears what a crashed one left.
      const drafts = join(folder, `.${event.id}.partial`);
      const draft = join(drafts, randomUUID());
      await mkdir(drafts, { recursive: true });
      const file = createWriteStream(draft, { flush: true });
      try {
        await pipeline(guardedGet(url, { allowHttp, allowAddresses }, maxBytes, context.signal), file);
        await rename(draft, path);
      } finally {
        await rm(drafts, { recursive: true, force: true, maxRetries: 3 });
      }
      await syncFolder(folder);
      await handle?.({ path, bytes: file.bytesWritten }, event, context);
    },
  };
}
