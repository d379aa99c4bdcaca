import { performance } from 'node:perf_hooks';
import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

// The quickest flight counts as this much slower after each later one.
const FORGETTING = 1.02;
// Flights often take twice as long as the quickest, which is no stall yet.
const STALL_SHARE = 0.2;

export interface BatcherOptions<Item, Result> {
  send(items: Item[]): Promise<Result[]>;
  /** Whether one item may have caused this error, so that the others deserve a try without it. */
  blamesAnItem(error: unknown): boolean;
  /** Batches in flight at once. */
  maxInFlight: number;
  /**
   * A batch leaves beside those in flight once it is full, or its items times the milliseconds of a flight come to this.
   * Overlap gains most where flights are slow. Where they are quick, it only takes processor time from them.
   */
  overlapAtItemMs?: number;
  maxItems: number;
  maxBytes?: number;
  /** From a batch's first item until its callers stop waiting. */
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

/** Lets items that arrive while a statement is in flight share the next one. Nothing waits on a timer. */
export class Batcher<Item, Result> {
  readonly #options: BatcherOptions<Item, Result>;
  #waiting: Batch<Item, Result>[] = [];
  /** When each batch in flight was sent, oldest first. */
  readonly #inFlight: number[] = [];
  #quickestMs: number | undefined;
  /** Waiting and in flight. */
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

  /** That of the quickest recent flight, since a past stall says nothing of the next. One that lasts does. */
  get #flightMs(): number {
    const [sentAt] = this.#inFlight;
    return Math.max(this.#quickestMs ?? 0, sentAt ? (performance.now() - sentAt) * STALL_SHARE : 0);
  }

  #isEager(batch: Batch<Item, Result>): boolean {
    const { overlapAtItemMs } = this.#options;
    return this.#isFull(batch) || (!!overlapAtItemMs && batch.entries.length * this.#flightMs >= overlapAtItemMs);
  }

  #open(): Batch<Item, Result> {
    const batch: Batch<Item, Result> = { entries: [], bytes: 0 };
    const { deadlineMs } = this.#options;
    if (deadlineMs) batch.deadline = setTimeout(() => this.#expire(batch), deadlineMs);
    this.#waiting.push(batch);
    // By then every socket that is ready has been read.
    if (this.#inFlight.length === 0) setImmediate(() => this.#flush());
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
    if (!batch || this.#inFlight.length >= this.#options.maxInFlight) return;
    if (this.#inFlight.length > 0 && !this.#isEager(batch)) return;
    this.#waiting.shift();
    const sentAt = performance.now();
    this.#inFlight.push(sentAt);
    void this.#send(batch.entries).then(() => {
      this.#quickestMs = Math.min(performance.now() - sentAt, (this.#quickestMs ?? Infinity) * FORGETTING);
      clearTimeout(batch.deadline);
      this.bytes -= batch.bytes;
      this.#inFlight.splice(this.#inFlight.indexOf(sentAt), 1);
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
