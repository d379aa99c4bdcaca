import { join, posix } from 'node:path';
import { unescape as decodeLeniently } from 'node:querystring';
import sanitize from 'sanitize-filename';
import type { HandlerContext } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import { type Recipe, recipe } from '../recipe.js';
import { feed } from './feed.js';
import { downloadToPath } from './folder.js';
import { guardedGet } from './guarded-get.js';
import {
  check,
  type DownloadedFile,
  type DownloadFileOptions,
  type DownloadStreamOptions,
  type Generation,
  type Options,
  type SavedFile,
} from './options.js';
import { readBody } from './read-body.js';

/**
 * The event's id comes first. It keeps two files of one name apart, and stops a name from starting with a dot or a
 * dash.
 */
function fileName(event: Generation, url: URL): string {
  const name = sanitize(decodeLeniently(posix.basename(url.pathname)).replace(/\p{C}/gu, '').slice(-70).toWellFormed());
  return `${event.id}-${name || 'download'}`;
}

async function download(
  event: Generation,
  context: HandlerContext,
  { target, maxBytes, reach }: ReturnType<typeof check>,
): Promise<SavedFile | DownloadedFile> {
  const url = URL.parse(event.payload.downloadUrl);
  if (!url) throw new PermanentError('The event has no valid downloadUrl.');
  const name = fileName(event, url);

  const downloadWith = async (save: DownloadStreamOptions['save']): Promise<SavedFile> => {
    const response = await guardedGet(url, reach, context.signal);
    try {
      const file = { name, contentType: response.headers['content-type'] };
      const chunks = await readBody(response, name, maxBytes);
      return { ...file, bytes: await feed(chunks, (stream) => save(stream, file, event, context), context.signal) };
    } finally {
      response.destroy();
    }
  };

  if ('save' in target) return downloadWith(target.save);
  const path = join(target.folder, name);
  return { ...(await downloadToPath(path, event.id, downloadWith)), path };
}

/**
 * A handler of `portal:generation` that saves the generated file in a folder, as `<event id>-<file name>`. The file
 * appears whole or not at all.
 *
 * @example
 * // handlers/download-files.ts
 * export default downloadFile({
 *   dir: 'files',
 *   handle: (file, _event, { log }) => log.info({ bytes: file.bytes }, 'downloaded'),
 * });
 */
export function downloadFile(settings: DownloadFileOptions): Recipe<Generation['type'], DownloadFileOptions>;
/**
 * A handler of `portal:generation` that streams the generated file to your `save`, and writes nothing to disk. The job
 * is done only if `save` has read the whole file.
 *
 * @example
 * // handlers/upload-files.ts
 * export default downloadFile({
 *   save: (stream, file) => new Upload({ client, params: { Bucket: 'reports', Key: file.name, Body: stream } }).done(),
 * });
 */
export function downloadFile(settings: DownloadStreamOptions): Recipe<Generation['type'], DownloadStreamOptions>;
export function downloadFile(settings: Options): Recipe<Generation['type'], Options> {
  return recipe(
    { name: 'downloadFile', takes: ['dir', 'save', 'maxBytes', 'allowHttp', 'allowAddresses', 'source', 'handle'] },
    settings,
    check,
    ({ dir, save, maxBytes, allowHttp, allowAddresses, source = 'portal', handle, ...options }, checked) => ({
      ...options,
      on: `${source}:generation` as Generation['type'],
      async handle(event, context) {
        const file = await download(event, context, checked());
        // Only the `handle` that goes with `dir` is promised a path, and with `dir` the file has one.
        await handle?.(file as DownloadedFile, event, context);
      },
    }),
  );
}
