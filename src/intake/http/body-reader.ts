import type { IncomingMessage } from 'node:http';
import getRawBody from 'raw-body';
import { type Indexed, IndexedSet } from '../../runtime/indexed-set.js';
import { CUT_OFF, OVERLOADED, Refusal, TOO_SLOW, tooLarge } from '../answers.js';

const MIN_BUDGET_BYTES = 128 * 2 ** 20;
const DEADLINE_MS = 60_000;
const MAX_SILENCE_MS = 15_000;
const STALLED_MS = 1_000;

interface Upload extends Indexed {
  request: IncomingMessage;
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

  read(request: IncomingMessage, now: number): Promise<Buffer | Refusal> {
    const upload: Upload = { request, bytes: 0, startedAt: now, heardAt: now, slot: -1 };
    this.#open.add(upload);
    // Each upload has the same first delay, so Node keeps all of these timers in one cheap list.
    upload.timer = setTimeout(() => this.#watch(upload), MAX_SILENCE_MS);
    return new Promise((resolve) => {
      getRawBody(request, { limit: this.#limit }, (error, body) => {
        clearTimeout(upload.timer);
        this.#open.delete(upload);
        this.#bytes -= upload.bytes;
        if (!error) resolve(body);
        else if (error instanceof Refusal) resolve(error);
        else resolve(error.type === 'entity.too.large' ? tooLarge(this.#limit) : CUT_OFF);
      });
      request.on('data', (chunk: Buffer) => {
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
  #drop({ request }: Upload, reason: Refusal): void {
    request.emit('error', reason);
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
