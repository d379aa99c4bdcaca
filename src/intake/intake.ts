import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Logger } from '../log.js';
import type { Metrics } from '../metrics.js';
import { type Loop, repeat, until, within } from '../repeat.js';
import type { Catalog } from '../sources/catalog.js';
import type { Headers } from '../sources/signature.js';
import type { Database } from '../store/database.js';
import { CONSUMED, ENCODED, NOT_POST, type Refusal, STOPPING, send, tooLarge, UNAVAILABLE } from './answers.js';
import { Commits, type HandOver } from './commits.js';
import { type Keys, Receiver } from './receiver.js';
import { Tally } from './tally.js';
import { Uploads } from './uploads.js';

const LINGER_MS = 5_000;
const LAST_COMMIT_MS = 8_000;

export interface IntakeOptions {
  catalog: Catalog;
  keys: Keys;
  maxBodyBytes: number;
  leaseSeconds: number;
  handOver: HandOver | undefined;
}

/** Closing at once would reset the connection, and a sender that is still writing would never see its answer. */
function discardRest(request: IncomingMessage): void {
  const timer = setTimeout(() => request.destroy(), LINGER_MS).unref();
  request.once('close', () => clearTimeout(timer)).resume();
}

/** The receiving side of the service, over HTTP. */
export class Intake {
  readonly receiver: Receiver;
  readonly #commits: Commits;
  readonly #uploads: Uploads;
  readonly #metrics: Metrics;
  readonly #maxBodyBytes: number;
  readonly #loops: Loop[];
  readonly #saveTally: () => Promise<void>;
  #unanswered = 0;
  #stopping = false;

  constructor(options: IntakeOptions, database: Database, log: Logger, metrics: Metrics) {
    const tally = new Tally(log, metrics);
    this.#commits = new Commits(database, options.leaseSeconds, options.handOver);
    this.#uploads = new Uploads(options.maxBodyBytes);
    this.#metrics = metrics;
    this.#maxBodyBytes = options.maxBodyBytes;
    this.receiver = new Receiver(options.catalog, options.keys, this.#commits, tally);
    this.#saveTally = () => tally.save(database.queue);
    this.#loops = [
      repeat('save delivery counts', 1_000, log, this.#saveTally),
      repeat('drop slow uploads', 1_000, log, async () => this.#uploads.dropSlow()),
    ];
  }

  async handle(source: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const startedAt = performance.now();
    this.#unanswered++;
    const answer = await this.receiver.receive({
      source,
      headers: request.headers as Headers,
      objection: this.#objectionTo(request),
      readBody: () => this.#uploads.read(request, startedAt),
    });
    this.#unanswered--;
    // In a user's app, a timeout of theirs may have answered first.
    if (!response.headersSent) send(response, answer);
    if (!request.readableEnded && !request.destroyed) discardRest(request);
    this.#metrics.answerSeconds.observe((performance.now() - startedAt) / 1000);
  }

  #objectionTo({ method, headers, readableDidRead, readableEnded }: IncomingMessage): Refusal | undefined {
    const encoding = headers['content-encoding'];
    if (method !== 'POST') return NOT_POST;
    if (encoding && encoding.toLowerCase() !== 'identity') return ENCODED;
    if (Number(headers['content-length']) > this.#maxBodyBytes) return tooLarge(this.#maxBodyBytes);
    if (readableDidRead || readableEnded) return CONSUMED;
    return this.#stopping ? STOPPING : undefined;
  }

  /** Why a delivery would now be turned away, if it would. */
  async hindrance(): Promise<Refusal | undefined> {
    if (this.#stopping) return STOPPING;
    return (await this.#commits.canCommit()) ? undefined : UNAVAILABLE;
  }

  /** Refuses new deliveries and answers those in flight. Bodies still arriving get `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    const answered = () => this.#unanswered === 0;
    await until(answered, graceMs);
    this.#uploads.dropAll(STOPPING);
    await until(answered, LAST_COMMIT_MS);
    const saved = Promise.all(this.#loops.map((loop) => loop.stop())).then(this.#saveTally);
    await within(
      1_000,
      saved.catch(() => {}),
    );
  }
}
