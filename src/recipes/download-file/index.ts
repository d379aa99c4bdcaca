import { randomUUID } from 'node:crypto';
import { mkdir, open, rename, rm, rmdir } from 'node:fs/promises';
import { join, posix, resolve } from 'node:path';
import { unescape as decodeLeniently } from 'node:querystring';
import sanitize from 'sanitize-filename';
import * as z from 'zod';
import type { HandlerContext, HandlerOptions } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import { UserError } from '../../runtime/user-error.js';
import type { EventOf } from '../../sources/event-types.js';
import { type Recipe, recipe, required } from '../recipe.js';
import { guardedGet, type Reach } from './guarded-get.js';
import { type DownloadedFile, saveBody } from './save-body.js';

export type { DownloadedFile };

type Generation = EventOf<'portal:generation'>;

/** The options of {@link downloadFile}. It also takes a handler's fields, such as `concurrency`. */
export interface DownloadFileOptions extends HandlerOptions<Generation>, Reach {
  /** The folder to save files in. It is created if it is missing. A relative path starts at the working directory. */
  dir: string | undefined;
  /**
   * The largest file to accept, in bytes. The job of a larger file fails permanently.
   * @default 268_435_456, which is 256 MiB
   */
  maxBytes?: number;
  /**
   * The name of the portal source, for a second account.
   * @default 'portal'
   */
  source?: string;
  /** Runs once the whole file is in place. By default nothing more is done. */
  handle?(file: DownloadedFile, event: Generation, context: HandlerContext): unknown;
}

const REMOVE_ALL = { recursive: true, force: true, maxRetries: 3 };

function check({ dir, maxBytes = 256 * 2 ** 20, allowHttp = false, allowAddresses = [] }: DownloadFileOptions) {
  // A guard must not be switched off by accident, as by the text "false" or by NaN from an unset variable.
  if (!(maxBytes > 0)) throw new UserError('The maxBytes of downloadFile must be a number above 0.');
  if (typeof allowHttp !== 'boolean') throw new UserError('The allowHttp of downloadFile must be true or false.');
  if (!z.validate(z.array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()])), allowAddresses)) {
    throw new UserError("The allowAddresses of downloadFile must list addresses or ranges, such as ['10.0.0.0/8'].");
  }
  return { folder: resolve(required('downloadFile', 'dir', dir)), maxBytes, reach: { allowHttp, allowAddresses } };
}

/**
 * The event's id comes first. It keeps two files of one name apart, and stops a name from starting with a dot or a
 * dash.
 */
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

async function download(
  event: Generation,
  checked: ReturnType<typeof check>,
  signal: AbortSignal,
): Promise<DownloadedFile> {
  const { folder, maxBytes, reach } = checked;
  const url = URL.parse(event.payload.downloadUrl);
  if (!url) throw new PermanentError('The event has no valid downloadUrl.');
  const name = fileName(event, url);
  const path = join(folder, name);
  // Named after the event, so that the next attempt clears what a crashed one left.
  const drafts = join(folder, `.${event.id}.partial`);
  await rm(drafts, REMOVE_ALL);
  // An attempt that has timed out may still be cleaning up, so each has a folder of its own.
  const own = join(drafts, randomUUID());
  await mkdir(own, { recursive: true, mode: 0o700 });
  try {
    const response = await guardedGet(url, reach, signal);
    const draft = join(own, 'draft');
    const saved = await saveBody(response, { draft, name, maxBytes, signal }).finally(() => response.destroy());
    await rename(saved.path, path);
    await syncFolder(folder);
    return { path, bytes: saved.bytes };
  } finally {
    await rm(own, REMOVE_ALL);
    // It fails if a later attempt is using the folder, or has removed it.
    await rmdir(drafts).catch(() => {});
  }
}

/**
 * A handler of `portal:generation` that saves the generated file as `<event id>-<file name>`. The file appears whole or
 * not at all.
 *
 * @example
 * // handlers/download-files.ts
 * export default downloadFile({
 *   dir: 'files',
 *   handle: (file, _event, { log }) => log.info({ bytes: file.bytes }, 'downloaded'),
 * });
 */
export function downloadFile(settings: DownloadFileOptions): Recipe<Generation['type'], DownloadFileOptions> {
  return recipe(
    { name: 'downloadFile', takes: ['dir', 'maxBytes', 'allowHttp', 'allowAddresses', 'source', 'handle'] },
    settings,
    check,
    ({ dir, maxBytes, allowHttp, allowAddresses, source = 'portal', handle, ...options }, checked) => ({
      ...options,
      on: `${source}:generation` as Generation['type'],
      async handle(event, context) {
        const file = await download(event, checked(), context.signal);
        await handle?.(file, event, context);
      },
    }),
  );
}
