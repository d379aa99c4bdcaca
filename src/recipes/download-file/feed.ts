import { addAbortListener, once } from 'node:events';
import { Readable } from 'node:stream';
import { within } from '../../runtime/async.js';
import { withCode } from '../recipe.js';
import type { Chunks } from './read-body.js';

// After the download has failed, `save` gets this long to remove what it wrote, so that it does not disturb the next
// attempt. The wait has an end, because a `save` that uses `stream.pipe()` never learns of the failure.
const CLEAN_UP_MS = 5_000;

const UNREAD =
  'The save of downloadFile returned before it had read the whole file. It must read the stream to its end, and await the upload.';

/**
 * Gives the chunks to `save` as a stream, and returns how many bytes they had. It succeeds only if `save` has read the
 * whole file and has then returned. The download's own error counts, whatever `save` makes of that error.
 */
export async function feed(chunks: Chunks, save: (stream: Readable) => unknown, signal: AbortSignal): Promise<number> {
  signal.throwIfAborted();
  const failure = new AbortController();
  let bytes = 0;
  // `Readable.from()` would throw the errors of `save` into the chunks, where they would pass for the download's.
  const stream = new Readable({
    read() {
      chunks.next().then(({ value }) => {
        bytes += value?.length ?? 0;
        stream.push(value ?? null);
      }, fail);
    },
  });
  function fail(error: Error): void {
    stream.destroy(error);
    failure.abort(error);
  }
  // Without a listener, an error would end the process.
  stream.on('error', () => {});
  const abortListener = addAbortListener(signal, () => fail(signal.reason));

  const saving = (async () => save(stream))();
  const settled = Promise.allSettled([saving]);
  try {
    await Promise.race([settled, once(failure.signal, 'abort')]);
    if (failure.signal.aborted) await within(CLEAN_UP_MS, settled);
    failure.signal.throwIfAborted();
    await saving;
    if (!stream.readableEnded) throw withCode(new Error(UNREAD), 'FILE_NOT_READ');
    return bytes;
  } catch (error) {
    // An upload that `save` has left running must fail too.
    stream.destroy(error as Error);
    throw error;
  } finally {
    abortListener[Symbol.dispose]();
  }
}
