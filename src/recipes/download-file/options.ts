import { resolve } from 'node:path';
import type { Readable } from 'node:stream';
import * as z from 'zod';
import type { HandlerContext, HandlerOptions } from '../../handlers/define.js';
import { UserError } from '../../runtime/user-error.js';
import type { EventOf } from '../../sources/event-types.js';
import { required } from '../recipe.js';
import type { Reach } from './guarded-get.js';

export type Generation = EventOf<'portal:generation'>;

/** A file that `downloadFile` has begun to download. */
export interface IncomingFile {
  /** The event's id, a dash, and a safe form of the name in the URL. Each attempt and replay gets the same name. */
  name: string;
  /** The `Content-Type` that the file's server sent, if it sent one. */
  contentType: string | undefined;
}

/** A file that the `save` of `downloadFile` has stored. */
export interface SavedFile extends IncomingFile {
  /** The file's size. */
  bytes: number;
}

/** A file that `downloadFile` has saved in a folder. */
export interface DownloadedFile extends SavedFile {
  /** The file's absolute path. */
  path: string;
}

interface SharedOptions<File> extends HandlerOptions<Generation>, Reach {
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
  handle?(file: File, event: Generation, context: HandlerContext): unknown;
}

/** The options of `downloadFile` for a folder. It also takes a handler's fields, such as `concurrency`. */
export interface DownloadFileOptions extends SharedOptions<DownloadedFile> {
  /** The folder to save files in. It is created if it is missing. A relative path starts at the working directory. */
  dir: string | undefined;
  /** Give either `dir` or `save`. */
  save?: undefined;
}

/** The options of `downloadFile` for a store of your own. It also takes a handler's fields, such as `concurrency`. */
export interface DownloadStreamOptions extends SharedOptions<SavedFile> {
  /**
   * Stores the file. It must read `stream` to its end, and return when the file is stored. The stream ends only after
   * the whole file. If the file is cut off or too large, or the job is aborted, the stream fails.
   */
  save(stream: Readable, file: IncomingFile, event: Generation, context: HandlerContext): unknown;
  /** Give either `dir` or `save`. */
  dir?: undefined;
}

export type Options = DownloadFileOptions | DownloadStreamOptions;

function targetOf({ dir, save }: Options): { folder: string } | Pick<DownloadStreamOptions, 'save'> {
  if (save === undefined) {
    if (dir) return { folder: resolve(required('downloadFile', 'dir', dir)) };
    throw new UserError('downloadFile needs "dir" or "save". If "dir" comes from an environment variable, set that.');
  }
  if (dir !== undefined) throw new UserError('downloadFile takes "dir" or "save", but not both.');
  if (typeof save !== 'function') throw new UserError('The save of downloadFile must be a function.');
  return { save };
}

export function check(options: Options) {
  const { maxBytes = 256 * 2 ** 20, allowHttp = false, allowAddresses = [] } = options;
  // A guard must not be switched off by accident, as by the text "false" or by NaN from an unset variable.
  if (!(maxBytes > 0)) throw new UserError('The maxBytes of downloadFile must be a number above 0.');
  if (typeof allowHttp !== 'boolean') throw new UserError('The allowHttp of downloadFile must be true or false.');
  if (!z.validate(z.array(z.union([z.ipv4(), z.ipv6(), z.cidrv4(), z.cidrv6()])), allowAddresses)) {
    throw new UserError("The allowAddresses of downloadFile must list addresses or ranges, such as ['10.0.0.0/8'].");
  }
  return { target: targetOf(options), maxBytes, reach: { allowHttp, allowAddresses } };
}
