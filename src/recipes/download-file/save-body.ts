import { createReadStream, createWriteStream } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { pipeline as connect, type Readable, type Transform } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { createBrotliDecompress, createGunzip, createInflate } from 'node:zlib';
import { PermanentError } from '../../handlers/errors.js';
import { withoutUrl } from './guarded-get.js';

/** A file that `downloadFile` has saved. */
export interface DownloadedFile {
  /** The file's absolute path. */
  path: string;
  /** The file's size. */
  bytes: number;
}

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createGunzip],
  ['x-gzip', createGunzip],
  ['deflate', createInflate],
  ['br', createBrotliDecompress],
]);
// Object stores repeat whatever the uploader put in Content-Encoding. These values name no compression.
const NOT_COMPRESSED = /^(|identity|none|binary|aws-chunked|utf-?8)$/;
const GZIP_MAGIC = Buffer.from([0x1f, 0x8b]);

const tooLarge = (maxBytes: number) => new PermanentError(`The file is larger than maxBytes, which is ${maxBytes}.`);

async function* limited(body: Readable, maxBytes: number): AsyncGenerator<Buffer> {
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

async function save(body: Readable, path: string, maxBytes: number, signal: AbortSignal): Promise<DownloadedFile> {
  const file = createWriteStream(path, { flush: true, mode: 0o600 });
  await pipeline(limited(body, maxBytes), file, { signal });
  return { path, bytes: file.bytesWritten };
}

async function startsAsGzip(body: Readable): Promise<boolean> {
  for await (const chunk of limited(body, Number.POSITIVE_INFINITY)) return GZIP_MAGIC.equals(chunk.subarray(0, 2));
  return false;
}

/** Writes the file that a response stands for, at `draft` or beside it. `name` is what it will be called. */
export async function saveBody(
  response: IncomingMessage,
  { draft, name, maxBytes, signal }: { draft: string; name: string; maxBytes: number; signal: AbortSignal },
): Promise<DownloadedFile> {
  if (Number(response.headers['content-length']) > maxBytes) throw tooLarge(maxBytes);
  let file = await save(response, draft, maxBytes, signal);
  const encodings = (response.headers['content-encoding'] ?? '').toLowerCase().split(/\s*,\s*/);
  for (const encoding of encodings.filter((encoding) => !NOT_COMPRESSED.test(encoding)).reverse()) {
    const createDecoder = DECODERS.get(encoding);
    if (!createDecoder) throw new PermanentError(`The file came in the encoding "${encoding}", which cannot be read.`);
    // Whoever reads the stream gets its errors.
    const decoded = () => connect(createReadStream(file.path), createDecoder(), () => {});
    // Some servers label a stored .gz file as gzip-encoded. Such a file must stay packed, unless it was packed twice.
    if (createDecoder === createGunzip && /\.(t?gz|svgz)$/i.test(name) && !(await startsAsGzip(decoded()))) break;
    file = await save(decoded(), `${file.path}.decoded`, maxBytes, signal);
  }
  return file;
}
