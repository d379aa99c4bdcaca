import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Settings } from '../config.js';
import { type Loop, until, within } from '../runtime/async.js';
import type { Keys } from '../sources/keys.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Headers } from '../sources/signature.js';
import type { Database } from '../store/db/database.js';
import type { Dispatcher } from '../store/events/deliveries.js';
import type { Logger } from '../telemetry/log.js';
import type { Metrics } from '../telemetry/metrics.js';
import {
  type Answer,
  CONSUMED,
  ENCODED,
  NO_HANDLERS_YET,
  NOT_POST,
  type Refusal,
  STOPPING,
  send,
  tooLarge,
  UNAVAILABLE,
  UNKNOWN_SOURCE,
} from './answers.js';
import { keepUnverifiedSeconds, startBackground } from './background.js';
import { DeliveryStats, NO_SOURCE } from './delivery-stats.js';
import { DeliveryWriter } from './delivery-writer.js';
import { HandlerGate } from './handler-gate.js';
import { BodyReader } from './http/body-reader.js';
import type { Destination } from './http/paths.js';
import { answerProbe, PROBE_HEADER } from './probe.js';
import { type CompiledSource, compileSources, Receiver } from './receiver.js';
import { UnverifiedWriter } from './unverified/writer.js';
import { WrongPaths } from './wrong-paths.js';

const LINGER_MS = 5_000;
const LAST_COMMIT_MS = 8_000;
const LAST_SAVE_MS = 2_000;
// Anyone may ask /readyz, so an answer is reused for this long.
const READINESS_FRESH_MS = 250;

export interface IntakeOptions {
  registry: SourceRegistry;
  keys: Keys;
  urlTokens?: Keys | undefined;
  settings: Settings;
  database: Database;
  log: Logger;
  metrics: Metrics;
  dispatcher: Dispatcher | undefined;
}

type Request = IncomingMessage & { originalUrl: string };

/** Closing at once would reset the connection, and a sender that is still writing would never see its answer. */
export function answerAndDiscard(request: IncomingMessage, response: ServerResponse, answer: Answer): void {
  // When the inbox is mounted in an app, the app's own timeout may have answered first.
  if (!response.headersSent) send(response, answer);
  if (request.readableEnded || request.destroyed) return;
  const timer = setTimeout(() => request.destroy(), LINGER_MS).unref();
  request.once('close', () => clearTimeout(timer)).resume();
}

/** The receiving side of the service, over HTTP. */
export class Intake {
  readonly receiver: Receiver;
  readonly sources: ReadonlyMap<string, CompiledSource>;
  readonly wrongPaths = new WrongPaths();
  readonly #options: IntakeOptions;
  readonly #writer: DeliveryWriter;
  readonly #bodies: BodyReader;
  readonly #stats: DeliveryStats;
  readonly #gate: HandlerGate;
  readonly #background: Loop;
  #readiness: Promise<Refusal | undefined> | undefined;
  #unanswered = 0;
  #lastKeptAt = -Infinity;
  #stopping = false;

  constructor(options: IntakeOptions) {
    const { registry, keys, urlTokens, settings, database, log } = options;
    const sources = compileSources(registry, { keys, urlTokens, publicUrl: settings.publicUrl });
    const stats = new DeliveryStats(log, options.metrics);
    const gate = new HandlerGate(database.intake, { startsOpen: settings.role !== 'receiver' });
    const unverified = new UnverifiedWriter({
      pool: database.admin,
      limits: { maxBytes: settings.unverifiedMaxBytes, keepSeconds: keepUnverifiedSeconds(settings) },
      keyIdsOf: (source) => sources.get(source)?.verifier.keyIds ?? [],
      lastVerifiedAt: () => this.#lastKeptAt,
    });
    if (settings.role !== 'worker') stats.startCounters(registry.keys());
    this.#options = options;
    this.#stats = stats;
    this.#writer = new DeliveryWriter(database, options.dispatcher);
    this.#bodies = new BodyReader(settings.maxBodyBytes);
    this.sources = sources;
    this.#gate = gate;
    this.receiver = new Receiver({ sources, gate, writer: this.#writer, unverified, stats });
    this.#background = startBackground(options, { sources, gate, stats, unverified, wrongPaths: this.wrongPaths });
  }

  async handle({ source, token }: Destination, request: Request, response: ServerResponse): Promise<void> {
    const startedAt = performance.now();
    const incoming = {
      source,
      token,
      method: request.method,
      path: request.originalUrl,
      headers: request.headers as Headers,
      earlyRefusal: this.#earlyRefusalOf(request),
      readBody: () => this.#bodies.read(request, startedAt),
    };
    if (request.headers[PROBE_HEADER]) {
      const answer = await answerProbe(incoming, this.#options, () => this.notReadyReason());
      return answerAndDiscard(request, response, answer);
    }
    this.#unanswered++;
    const answer = await this.receiver.receive(incoming);
    this.#unanswered--;
    answerAndDiscard(request, response, answer);
    const endedAt = performance.now();
    if (answer.kept) this.#lastKeptAt = endedAt;
    this.#options.metrics.answerSeconds.observe((endedAt - startedAt) / 1000);
  }

  /** Counts a delivery to a path that names no source. */
  refuseUnknown(): Refusal {
    return this.#stats.refused(NO_SOURCE, UNKNOWN_SOURCE, {});
  }

  #earlyRefusalOf({ method, headers, readableDidRead, readableEnded }: IncomingMessage): Refusal | undefined {
    const { maxBodyBytes } = this.#options.settings;
    const encoding = headers['content-encoding'];
    if (method !== 'POST') return NOT_POST;
    if (encoding && encoding.toLowerCase() !== 'identity') return ENCODED;
    if (Number(headers['content-length']) > maxBodyBytes) return tooLarge(maxBodyBytes);
    if (readableDidRead || readableEnded) return CONSUMED;
    return this.#stopping ? STOPPING : undefined;
  }

  /** The refusal that a valid delivery would get now, or nothing if the delivery would be accepted. */
  async notReadyReason(): Promise<Refusal | undefined> {
    if (this.#stopping) return STOPPING;
    this.#readiness ??= this.#askDatabase()
      .catch(() => UNAVAILABLE)
      .finally(() => setTimeout(() => (this.#readiness = undefined), READINESS_FRESH_MS).unref());
    return this.#readiness;
  }

  async #askDatabase(): Promise<Refusal | undefined> {
    if (!(await this.#gate.isOpen())) return NO_HANDLERS_YET;
    return (await this.#writer.canCommit()) ? undefined : UNAVAILABLE;
  }

  /** Refuses new deliveries and answers the requests in progress. Bodies still arriving get `graceMs`. */
  async stop(graceMs: number): Promise<void> {
    this.#stopping = true;
    const answered = () => this.#unanswered === 0;
    await until(answered, graceMs);
    this.#bodies.dropAll(STOPPING);
    await until(answered, LAST_COMMIT_MS);
    await within(LAST_SAVE_MS, this.#background.stop());
  }
}
