import type { IncomingMessage } from 'node:http';
import { pipeline, type Transform } from 'node:stream';
import { constants, createBrotliDecompress, createGunzip, createInflate } from 'node:zlib';
import { PermanentError } from '../../handlers/errors.js';
import { withoutUrl } from './guarded-get.js';

/** A file's bytes. They end only after the whole file, and throw if the file is cut off or too large. */
export type Chunks = AsyncGenerator<Buffer, void>;

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createGunzip],
  ['x-gzip', createGunzip],
  ['deflate', createInflate],
  ['br', createBrotliDecompress],
]);
// Object stores repeat whatever the uploader put in Content-Encoding. These values name no compression.
const NOT_COMPRESSED = /^(|identity|none|binary|aws-chunked|utf-?8)$/;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);
// A gzip header can have 64 KiB of extra fields before the first byte of content.
const GZIP_HEAD_BYTES = 128 * 1024;

const tooLarge = (maxBytes: number) => new PermanentError(`The file is larger than maxBytes, which is ${maxBytes}.`);

async function* limited(body: AsyncIterable<Buffer>, maxBytes: number): Chunks {
  let bytes = 0;
  try {
    for await (const chunk of body) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw tooLarge(maxBytes);
      yield chunk;
    }
  } catch (error) {
    throw withoutUrl(error as Error);
  }
}

/** Reads ahead by at least `bytes`, or to the end. `whole` still starts at the first byte. */
async function peek(body: Chunks, bytes: number): Promise<{ head: Buffer; whole: Chunks }> {
  const chunks: Buffer[] = [];
  for (let read = 0; read < bytes; ) {
    const { done, value } = await body.next();
    if (done) break;
    chunks.push(value);
    read += value.length;
  }
  async function* whole(): Chunks {
    yield* chunks;
    yield* body;
  }
  return { head: Buffer.concat(chunks), whole: whole() };
}

async function isPackedTwice(head: Buffer): Promise<boolean> {
  const unpacked = createGunzip({ finishFlush: constants.Z_SYNC_FLUSH }).end(head);
  for await (const chunk of limited(unpacked, Infinity)) return GZIP_MAGIC.equals(chunk.subarray(0, 2));
  return false;
}

/** Checks and decompresses the file that a response stands for. `name` is what the file will be called. */
export async function readBody(response: IncomingMessage, name: string, maxBytes: number): Promise<Chunks> {
  const { headers } = response;
  if (Number(headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
  // Such an answer ends when its connection closes, and Node then reports it as complete, whatever closed it.
  if (!headers['content-length'] && !/chunked$/i.test(headers['transfer-encoding'] ?? '')) {
    throw new PermanentError(
      "The file's server did not say where the file ends, so a part of the file would look whole. The server must send Content-Length, or chunks.",
    );
  }
  let body = limited(response, maxBytes);
  const encodings = (headers['content-encoding'] ?? '').toLowerCase().split(/\s*,\s*/);
  for (const encoding of encodings.filter((encoding) => !NOT_COMPRESSED.test(encoding)).reverse()) {
    const createDecoder = DECODERS.get(encoding);
    if (!createDecoder) throw new PermanentError(`The file came in the encoding "${encoding}", which cannot be read.`);
    // Some servers label a stored .gz file as gzip-encoded. Such a file must stay packed, unless it was packed twice.
    if (createDecoder === createGunzip && /\.(t?gz|svgz)$/i.test(name)) {
      const { head, whole } = await peek(body, GZIP_HEAD_BYTES);
      body = whole;
      if (!(await isPackedTwice(head))) break;
    }
    // Whoever reads the decoder gets the errors.
    const decoder = pipeline(body, createDecoder(), () => {});
    body = limited(decoder, maxBytes);
  }
  return body;
}
