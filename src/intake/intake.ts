import type { Settings } from '../config.js';
import { type Loop, until, within } from '../runtime/async.js';
import type { Keys } from '../sources/keys.js';
import type { SourceRegistry } from '../sources/registry.js';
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
  tooLarge,
  UNAVAILABLE,
  UNKNOWN_SOURCE,
} from './answers.js';
import { keepUnverifiedSeconds, startBackground } from './background.js';
import { DeliveryStats, NO_SOURCE } from './delivery-stats.js';
import { DeliveryWriter } from './delivery-writer.js';
import { HandlerGate } from './handler-gate.js';
import { BodyReader } from './http/body-reader.js';
import { addressReader, type Destination } from './http/paths.js';
import type { HttpRequest } from './http/request.js';
import { answerProbe, PROBE_HEADER } from './probe.js';
import { type CompiledSource, compileSources, Receiver } from './receiver.js';
import { UnverifiedWriter } from './unverified/writer.js';
import { WrongPaths } from './wrong-paths.js';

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

/** The receiving side of the service, over HTTP. */
export class Intake {
  readonly receiver: Receiver;
  readonly sources: ReadonlyMap<string, CompiledSource>;
  /** The source that a path leads to, under any prefix. */
  readonly addressOf: (path: string) => Destination | undefined;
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
    this.addressOf = addressReader(sources.keys());
    this.#gate = gate;
    this.receiver = new Receiver({ sources, gate, writer: this.#writer, unverified, stats });
    this.#background = startBackground(options, { sources, gate, stats, unverified, wrongPaths: this.wrongPaths });
  }

  async answer({ source, token }: Destination, request: HttpRequest): Promise<Answer> {
    const startedAt = performance.now();
    const incoming = {
      source,
      token,
      method: request.method,
      path: request.url,
      headers: request.headers,
      earlyRefusal: this.#earlyRefusalOf(request),
      readBody: () => this.#bodies.read(request, startedAt),
    };
    if (request.headers[PROBE_HEADER]) return answerProbe(incoming, this.#options, () => this.notReadyReason());
    this.#unanswered++;
    const answer = await this.receiver.receive(incoming);
    this.#unanswered--;
    const endedAt = performance.now();
    if (answer.kept) this.#lastKeptAt = endedAt;
    this.#options.metrics.answerSeconds.observe((endedAt - startedAt) / 1000);
    return answer;
  }

  /** Counts a delivery to a path that names no source. */
  refuseUnknown(): Refusal {
    return this.#stats.refused(NO_SOURCE, UNKNOWN_SOURCE, {});
  }

  #earlyRefusalOf({ method, headers, isConsumed }: HttpRequest): Refusal | undefined {
    const { maxBodyBytes } = this.#options.settings;
    const encoding = headers['content-encoding'];
    if (method !== 'POST') return NOT_POST;
    if (encoding && encoding.toLowerCase() !== 'identity') return ENCODED;
    if (Number(headers['content-length']) > maxBodyBytes) return tooLarge(maxBodyBytes);
    if (isConsumed) return CONSUMED;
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
