import type { Readable } from 'node:stream';
import getRawBody from 'raw-body';
import { type Indexed, IndexedSet } from '../../runtime/indexed-set.js';
import { ALTERED, CUT_OFF, OVERLOADED, Refusal, TOO_SLOW, tooLarge } from '../answers.js';
import type { HttpRequest } from './request.js';

const MIN_BUDGET_BYTES = 128 * 2 ** 20;
const DEADLINE_MS = 60_000;
const MAX_SILENCE_MS = 15_000;
const STALLED_MS = 1_000;

interface Upload extends Indexed {
  stream: Readable;
  bytes: number;
  startedAt: number;
  heardAt: number;
  timer?: NodeJS.Timeout;
}

/**
 * Reads request bodies. A body cannot be verified until it is whole, so all uploads share one memory budget.
 * The budget counts the bytes that have arrived. A Content-Length is not counted, because anyone can declare a large one.
 */
export class BodyReader {
  readonly #limit: number;
  readonly #budget: number;
  readonly #open = new IndexedSet<Upload>();
  #bytes = 0;

  constructor(limit: number) {
    this.#limit = limit;
    this.#budget = Math.max(MIN_BUDGET_BYTES, 2 * limit);
  }

  async read(request: HttpRequest, now: number): Promise<Buffer | Refusal> {
    const given = request.body();
    const body = Buffer.isBuffer(given) ? given : await this.#collect(given, now);
    if (body instanceof Refusal) return body;
    if (body.length > this.#limit) return tooLarge(this.#limit);
    // Node checks the length, but a host app may cut a body short afterwards. No signature would notice that for a token.
    const declared = request.headers['content-length'];
    return declared === undefined || Number(declared) === body.length ? body : ALTERED;
  }

  #collect(stream: Readable, now: number): Promise<Buffer | Refusal> {
    const upload: Upload = { stream, bytes: 0, startedAt: now, heardAt: now, slot: -1 };
    this.#open.add(upload);
    // Each upload has the same first delay, so Node keeps all of these timers in one cheap list.
    upload.timer = setTimeout(() => this.#watch(upload), MAX_SILENCE_MS);
    return new Promise((resolve) => {
      getRawBody(stream, { limit: this.#limit }, (error, body) => {
        clearTimeout(upload.timer);
        this.#open.delete(upload);
        this.#bytes -= upload.bytes;
        if (!error) resolve(body);
        else if (error instanceof Refusal) resolve(error);
        else resolve(error.type === 'entity.too.large' ? tooLarge(this.#limit) : CUT_OFF);
      });
      stream.on('data', (chunk: Buffer) => {
        if (!this.#open.has(upload)) return;
        if (upload.bytes > 0) upload.heardAt = performance.now();
        upload.bytes += chunk.length;
        this.#bytes += chunk.length;
        while (this.#bytes > this.#budget) this.#drop(this.#firstToDrop(), OVERLOADED);
      });
    });
  }

  /** The largest stalled upload, or the largest upload if none has stalled. So a small delivery is not dropped. */
  #firstToDrop(): Upload {
    const stalledBefore = performance.now() - STALLED_MS;
    const weight = ({ bytes, heardAt }: Upload) =>
      bytes > 0 && heardAt < stalledBefore ? this.#budget + bytes : bytes;
    return this.#open.toArray().reduce((worst, upload) => (weight(upload) > weight(worst) ? upload : worst));
  }

  // raw-body answers an error on the stream by dropping what it has read and calling back at once.
  #drop({ stream }: Upload, reason: Refusal): void {
    stream.emit('error', reason);
  }

  /** Drops the upload when it has been silent for too long, or has taken too long in all. */
  #watch(upload: Upload): void {
    const leftMs = Math.min(upload.startedAt + DEADLINE_MS, upload.heardAt + MAX_SILENCE_MS) - performance.now();
    if (leftMs <= 0) this.#drop(upload, TOO_SLOW);
    else upload.timer = setTimeout(() => this.#watch(upload), leftMs);
  }

  dropAll(reason: Refusal): void {
    for (const upload of this.#open.toArray()) this.#drop(upload, reason);
  }
}
