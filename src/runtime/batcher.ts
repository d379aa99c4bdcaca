import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

// The fastest request time seen so far grows by this factor after each request, so that it follows a disk that has
// become slower.
const DECAY = 1.02;
// A request often takes twice as long as the fastest request. So only this share of a running request's time counts.
const STALL_SHARE = 0.2;

export interface BatcherOptions<Item, Result> {
  send(items: Item[]): Promise<Result[]>;
  /** Whether a single item may have caused this error. If so, the batch is split and sent again. */
  blamesAnItem(error: unknown): boolean;
  /** How many batches may be in progress at once. */
  maxInFlight: number;
  /**
   * While a request is in progress, the next batch is sent only if it is full, or if its items times a request's
   * milliseconds reach this number. Overlap gains most when requests are slow. When they are quick, it only costs
   * processor time.
   */
  overlapAtItemMs?: number;
  maxItems: number;
  maxBytes?: number;
  /** How long callers wait, counted from a batch's first item. */
  deadlineMs?: number;
}

interface Entry<Item, Result> {
  item: Item;
  resolve(result: Result): void;
  reject(error: unknown): void;
}

interface Batch<Item, Result> {
  entries: Entry<Item, Result>[];
  bytes: number;
  deadline?: NodeJS.Timeout;
}

/** Lets the items that arrive while a statement is in progress share the next statement. No item waits for a timer. */
export class Batcher<Item, Result> {
  readonly #options: BatcherOptions<Item, Result>;
  #waiting: Batch<Item, Result>[] = [];
  /** When each batch in progress was sent, oldest first. */
  readonly #inProgress: number[] = [];
  #fastestMs: number | undefined;
  /** The bytes of the batches that are waiting or in progress. */
  bytes = 0;

  constructor(options: BatcherOptions<Item, Result>) {
    this.#options = options;
  }

  add(item: Item, bytes = 0): Promise<Result> {
    return new Promise((resolve, reject) => {
      const last = this.#waiting.at(-1);
      const batch = last && !this.#isFull(last) ? last : this.#open();
      batch.entries.push({ item, resolve, reject });
      batch.bytes += bytes;
      this.bytes += bytes;
      if (this.#isEager(batch)) this.#flush();
    });
  }

  #isFull({ entries, bytes }: Batch<Item, Result>): boolean {
    return entries.length >= this.#options.maxItems || bytes >= (this.#options.maxBytes ?? Infinity);
  }

  /**
   * The expected time of a request. It is the fastest recent time, because a past stall says nothing about the next
   * request. A stall that is going on now raises it.
   */
  get #requestMs(): number {
    const [sentAt] = this.#inProgress;
    return Math.max(this.#fastestMs ?? 0, sentAt ? (performance.now() - sentAt) * STALL_SHARE : 0);
  }

  #isEager(batch: Batch<Item, Result>): boolean {
    const { overlapAtItemMs } = this.#options;
    return this.#isFull(batch) || (!!overlapAtItemMs && batch.entries.length * this.#requestMs >= overlapAtItemMs);
  }

  #open(): Batch<Item, Result> {
    const batch: Batch<Item, Result> = { entries: [], bytes: 0 };
    const { deadlineMs } = this.#options;
    if (deadlineMs) batch.deadline = setTimeout(() => this.#expire(batch), deadlineMs);
    this.#waiting.push(batch);
    // `setImmediate` runs after every ready socket has been read, so deliveries that arrived together share a batch.
    if (this.#inProgress.length === 0) setImmediate(() => this.#flush());
    return batch;
  }

  #expire(batch: Batch<Item, Result>): void {
    const error = new Error(`The database did not answer within ${this.#options.deadlineMs} ms.`);
    for (const entry of batch.entries) entry.reject(error);
    if (!this.#waiting.includes(batch)) return;
    this.#waiting = this.#waiting.filter((other) => other !== batch);
    this.bytes -= batch.bytes;
  }

  #flush(): void {
    const batch = this.#waiting[0];
    if (!batch || this.#inProgress.length >= this.#options.maxInFlight) return;
    if (this.#inProgress.length > 0 && !this.#isEager(batch)) return;
    this.#waiting.shift();
    const sentAt = performance.now();
    this.#inProgress.push(sentAt);
    void this.#send(batch.entries).then(() => {
      this.#fastestMs = Math.min(performance.now() - sentAt, (this.#fastestMs ?? Infinity) * DECAY);
      clearTimeout(batch.deadline);
      this.bytes -= batch.bytes;
      this.#inProgress.splice(this.#inProgress.indexOf(sentAt), 1);
      this.#flush();
    });
  }

  async #send(entries: Entry<Item, Result>[]): Promise<void> {
    try {
      const results = await this.#options.send(entries.map((entry) => entry.item));
      for (const [index, entry] of entries.entries()) entry.resolve(results[index] as Result);
    } catch (error) {
      if (entries.length > 1 && this.#options.blamesAnItem(error)) {
        const half = entries.length >> 1;
        await this.#send(entries.slice(0, half));
        await this.#send(entries.slice(half));
      } else {
        for (const entry of entries) entry.reject(error);
      }
    }
  }
}
