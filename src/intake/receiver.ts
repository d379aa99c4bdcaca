import { messageOf } from '../runtime/user-error.js';
import { type Interpreter, interpreterFor } from '../sources/interpret.js';
import type { Keys } from '../sources/keys.js';
import type { SourceRegistry } from '../sources/registry.js';
import type { Headers } from '../sources/signature.js';
import { type Arrival, type Verifier, verifierFor } from '../sources/verifier.js';
import { type InboxSpan, startDeliverySpan } from '../telemetry/tracing.js';
import {
  type Answer,
  answerFor,
  BROKEN,
  MISMATCH,
  OVERLOADED,
  Refusal,
  UNAVAILABLE,
  UNKNOWN_SOURCE,
  WRONG_TOKEN,
} from './answers.js';
import { type DeliveryStats, NO_SOURCE } from './delivery-stats.js';
import type { DeliveryWriter } from './delivery-writer.js';
import type { Sealer } from './unverified/sealer.js';

export interface Incoming extends Pick<Arrival, 'path' | 'token'> {
  source: string;
  headers: Headers;
  /** The default is POST. */
  method?: string | undefined;
  /** Why it can be refused on its headers alone, if it can. */
  earlyRefusal?: Refusal | undefined;
  readBody(): Promise<Buffer | Refusal>;
}

export interface CompiledSource {
  verifier: Verifier;
  interpret: Interpreter;
  accepted: Answer;
  duplicate: Answer;
}

export function compileSources(
  registry: SourceRegistry,
  { keys, urlTokens, publicUrl }: { keys: Keys; urlTokens: Keys | undefined; publicUrl: string | undefined },
): Map<string, CompiledSource> {
  const compiled = new Map<string, CompiledSource>();
  for (const [name, source] of registry) {
    const verifier = verifierFor(source, { keys: keys.get(name), urlTokens: urlTokens?.get(name), publicUrl });
    compiled.set(name, {
      verifier,
      interpret: interpreterFor(name, source),
      accepted: answerFor({ status: 'accepted' }, verifier.answer),
      duplicate: answerFor({ status: 'duplicate' }, verifier.answer),
    });
  }
  return compiled;
}

/** Takes a delivery from its headers to its answer: verify, interpret, commit. */
export class Receiver {
  readonly #sources: ReadonlyMap<string, CompiledSource>;
  readonly #writer: DeliveryWriter;
  readonly #sealer: Sealer;
  readonly #stats: DeliveryStats;

  constructor(
    sources: ReadonlyMap<string, CompiledSource>,
    writer: DeliveryWriter,
    sealer: Sealer,
    stats: DeliveryStats,
  ) {
    this.#sources = sources;
    this.#writer = writer;
    this.#sealer = sealer;
    this.#stats = stats;
  }

  async receive({ source, headers, method = 'POST', path, token, earlyRefusal, readBody }: Incoming): Promise<Answer> {
    const compiled = this.#sources.get(source);
    const span = startDeliverySpan(compiled ? source : NO_SOURCE);
    if (!compiled) return this.#stats.refused(NO_SOURCE, UNKNOWN_SOURCE, { span });
    const { verifier } = compiled;
    const arrival = { headers, arrivedAt: Date.now(), path, token };
    let claimsSignature = false;
    // A source whose key is not set yet refuses everything alike, but seals what the key may verify later.
    const refuse = (refusal: Refusal, cause?: string) =>
      this.#stats.refused(source, verifier.isOn ? refusal : UNKNOWN_SOURCE, { span, cause, claimsSignature });

    let failure = BROKEN;
    try {
      const checked = verifier.isOn && verifier.urlCheck(method, arrival);
      if (checked) return notStored(checked, span, 'url_check');
      const signature = verifier.read(arrival);
      claimsSignature = !('problem' in signature);
      if (earlyRefusal) return refuse(earlyRefusal);
      if ('problem' in signature) {
        if (token !== undefined) return refuse(WRONG_TOKEN);
        return refuse(new Refusal(401, `signature_${signature.problem}`, signature.message));
      }
      const body = await readBody();
      if (body instanceof Refusal) return refuse(body);
      if (!verifier.verify(signature, body, path)) {
        this.#sealer.add(source, {
          arrivedAt: arrival.arrivedAt,
          request: verifier.describeRequest(signature, arrival),
          body,
        });
        return refuse(MISMATCH);
      }
      const stored = verifier.storedHeaders(arrival);
      const greeting = verifier.handshake(body, stored);
      if (greeting) return notStored(greeting, span, 'handshake');
      if (!this.#writer.hasRoomFor(body.length)) return refuse(OVERLOADED);

      const parsed = compiled.interpret(body, stored);
      const delivery = { source, body, parsed, trace: span?.traceparent };
      failure = UNAVAILABLE;
      const receipt = await this.#writer.add(delivery);
      this.#stats.kept(delivery, receipt, span);
      if ('issues' in parsed) return answerFor({ status: 'held', issues: parsed.issues }, verifier.answer);
      return receipt.status === 'accepted' ? compiled.accepted : compiled.duplicate;
    } catch (error) {
      return refuse(failure, messageOf(error));
    }
  }
}

function notStored(answer: Answer, span: InboxSpan | undefined, outcome: string): Answer {
  span?.end({ outcome });
  return answer;
}
