import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Settings } from '../config.js';
import { type Loop, repeat, until, within } from '../runtime/async.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Headers } from '../sources/signature.js';
import type { Database } from '../store/db/database.js';
import type { Logger } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import { CONSUMED, ENCODED, NOT_POST, type Refusal, STOPPING, send, tooLarge, UNAVAILABLE } from './answers.js';
import { DeliveryStats } from './delivery-stats.js';
import { DeliveryWriter, type Dispatcher } from './delivery-writer.js';
import { BodyReader } from './http/body-reader.js';
import { type Keys, Receiver } from './receiver.js';

const LINGER_MS = 5_000;
const LAST_COMMIT_MS = 8_000;

export interface IntakeOptions {
  registry: SourceRegistry;
  keys: Keys;
  settings: Settings;
  database: Database;
  log: Logger;
  metrics: Metrics;
  dispatcher: Dispatcher | undefined;
}

/** Closing at once would reset the connection, and a sender that is still writing would never see its answer. */
function discardRest(request: IncomingMessage): void {
  const timer = setTimeout(() => request.destroy(), LINGER_MS).unref();
  request.once('close', () => clearTimeout(timer)).resume();
}

/** The receiving side of the service, over HTTP. */
export class Intake {
  readonly receiver: Receiver;
  readonly #writer: DeliveryWriter;
  readonly #bodies: BodyReader;
  readonly #metrics: Metrics;
  readonly #maxBodyBytes: number;
  readonly #loops: Loop[];
  readonly #saveStats: () => Promise<void>;
  #unanswered = 0;
  #stopping = false;

  constructor(options: IntakeOptions) {
    const { settings, database, log, metrics } = options;
    const stats = new DeliveryStats(log, metrics);
    this.#writer = new DeliveryWriter(database, settings.leaseSeconds, options.dispatcher);
    this.#bodies = new BodyReader(settings.maxBodyBytes);
    this.#metrics = metrics;
    this.#maxBodyBytes = settings.maxBodyBytes;
    this.receiver = new Receiver(options.registry, options.keys, this.#writer, stats);
    this.#saveStats = () => stats.save(database.queue);
    this.#loops = [
      repeat('save delivery counts', 1_000, log, this.#saveStats),
      repeat('drop slow uploads', 1_000, log, async () => this.#bodies.dropSlow()),
    ];
  }

  async handle(source: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const startedAt = performance.now();
    this.#unanswered++;
    const answer = await this.receiver.receive({
      source,
      headers: request.headers as Headers,
      earlyRefusal: this.#earlyRefusalOf(request),
      readBody: () => this.#bodies.read(request, startedAt),
    });
    this.#unanswered--;
    // In a user's app, a timeout of theirs may have answered first.
    if (!response.headersSent) send(response, answer);
    if (!request.readableEnded && !request.destroyed) discardRest(request);
    this.#metrics.answerSeconds.observe((performance.now() - startedAt) / 1000);
  }

  #earlyRefusalOf({ method, headers, readableDidRead, readableEnded }: IncomingMessage): Refusal | undefined {
    const encoding = headers['content-encoding'];
    if (method !== 'POST') return NOT_POST;
    if (encoding && encoding.toLowerCase() !== 'identity') return ENCODED;
    if (Number(headers['content-length']) > this.#maxBodyBytes) return tooLarge(this.#maxBodyBytes);
    if (readableDidRead || readableEnded) return CONSUMED;
    return this.#stopping ? STOPPING : undefined;
  }

  /** Why a delivery would now be turned away, if it would. */
  async notReadyReason(): Promise<Refusal | undefined> {
    if (this.#stopping) return STOPPING;
    return (await this.#writer.canCommit()) ? undefined : UNAVAILABLE;
  }

  /** Refuses new deliveries and answers those in flight. Bodies still arriving get `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    const answered = () => this.#unanswered === 0;
    await until(answered, graceMs);
    this.#bodies.dropAll(STOPPING);
    await until(answered, LAST_COMMIT_MS);
    const saved = Promise.all(this.#loops.map((loop) => loop.stop())).then(this.#saveStats);
    await within(
      1_000,
      saved.catch(() => {}),
    );
  }
}
