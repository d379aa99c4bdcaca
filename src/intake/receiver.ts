import { createSecretKey, type KeyObject } from 'node:crypto';
import { messageOf } from '../runtime/user-error.js';
import { type Interpreter, interpreterFor } from '../sources/interpret.js';
import type { SourceRegistry } from '../sources/registry.js';
import { type Headers, isSignedWith, type SignatureScheme } from '../sources/signature.js';
import {
  ACCEPTED,
  type Answer,
  BROKEN,
  DUPLICATE,
  MISMATCH,
  OVERLOADED,
  Refusal,
  UNAVAILABLE,
  UNKNOWN_SOURCE,
} from './answers.js';
import { type DeliveryStats, NO_SOURCE } from './delivery-stats.js';
import type { DeliveryWriter } from './delivery-writer.js';

/** Signing keys by the name of their source, the current one first. */
export type Keys = ReadonlyMap<string, readonly string[]>;

export interface Incoming {
  source: string;
  headers: Headers;
  /** Why it can be refused on its headers alone, if it can. */
  earlyRefusal?: Refusal | undefined;
  readBody(): Promise<Buffer | Refusal>;
}

interface CompiledSource {
  scheme: SignatureScheme;
  keys: KeyObject[];
  interpret: Interpreter;
}

/** Takes a delivery from its headers to its answer: verify, interpret, commit. */
export class Receiver {
  readonly #sources = new Map<string, CompiledSource>();
  readonly #writer: DeliveryWriter;
  readonly #stats: DeliveryStats;

  constructor(registry: SourceRegistry, keys: Keys, writer: DeliveryWriter, stats: DeliveryStats) {
    this.#writer = writer;
    this.#stats = stats;
    for (const [name, source] of registry) {
      this.#sources.set(name, {
        scheme: source.signature,
        keys: (keys.get(name) ?? []).map((key) => createSecretKey(key, 'utf8')),
        interpret: interpreterFor(name, source),
      });
    }
  }

  async receive({ source, headers, earlyRefusal, readBody }: Incoming): Promise<Answer> {
    const compiled = this.#sources.get(source);
    if (!compiled?.keys.length) return this.#refuse(compiled ? source : NO_SOURCE, UNKNOWN_SOURCE);
    if (earlyRefusal) return this.#refuse(source, earlyRefusal);

    let failure = BROKEN;
    try {
      const signature = compiled.scheme.read(headers);
      if ('problem' in signature)
        return this.#refuse(source, new Refusal(401, `signature_${signature.problem}`, signature.message));
      const body = await readBody();
      if (body instanceof Refusal) return this.#refuse(source, body);
      if (!compiled.keys.some((key) => isSignedWith(key, body, signature))) return this.#refuse(source, MISMATCH);
      if (!this.#writer.hasRoomFor(body.length)) return this.#refuse(source, OVERLOADED);

      const delivery = { source, body, parsed: compiled.interpret(body, headers) };
      failure = UNAVAILABLE;
      const receipt = await this.#writer.add(delivery);
      this.#stats.kept(delivery, receipt);
      if (!('issues' in delivery.parsed)) return receipt.status === 'accepted' ? ACCEPTED : DUPLICATE;
      return { status: 202, body: JSON.stringify({ status: 'held', issues: delivery.parsed.issues }) };
    } catch (error) {
      return this.#refuse(source, failure, messageOf(error));
    }
  }

  #refuse(source: string, refusal: Refusal, cause?: string): Refusal {
    this.#stats.refused(source, refusal, cause);
    return refusal;
  }
}
