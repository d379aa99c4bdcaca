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
  NO_HANDLERS_YET,
  OVERLOADED,
  Refusal,
  UNAVAILABLE,
  UNKNOWN_SOURCE,
  unauthorized,
} from './answers.js';
import { type DeliveryStats, NO_SOURCE } from './delivery-stats.js';
import type { DeliveryWriter } from './delivery-writer.js';
import type { HandlerGate } from './handler-gate.js';
import { withReceipt } from './receipt.js';
import type { UnverifiedWriter } from './unverified/writer.js';

export interface Incoming extends Pick<Arrival, 'path' | 'token'> {
  source: string;
  headers: Headers;
  /** The default is POST. */
  method?: string | undefined;
  /** Set when the request can be refused on its headers alone. */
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

interface ReceiverParts {
  sources: ReadonlyMap<string, CompiledSource>;
  gate: HandlerGate;
  writer: DeliveryWriter;
  unverified: UnverifiedWriter;
  stats: DeliveryStats;
}

/** Takes a delivery from its headers to its answer: verify, interpret, commit. */
export class Receiver {
  readonly #parts: ReceiverParts;

  constructor(parts: ReceiverParts) {
    this.#parts = parts;
  }

  async receive({ source, headers, method = 'POST', path, token, earlyRefusal, readBody }: Incoming): Promise<Answer> {
    const { sources, gate, writer, unverified, stats } = this.#parts;
    const compiled = sources.get(source);
    const span = startDeliverySpan(compiled ? source : NO_SOURCE);
    if (!compiled) return stats.refused(NO_SOURCE, UNKNOWN_SOURCE, { span });
    const { verifier } = compiled;
    const arrival = { headers, arrivedAt: Date.now(), path, token };
    let claimsSignature = false;
    // A source with no key answers 404 to everything. It still stores signed deliveries, for a key that is set later.
    const refuse = (refusal: Refusal, cause?: string) =>
      stats.refused(source, verifier.isOn ? refusal : UNKNOWN_SOURCE, { span, cause, claimsSignature });

    let failure = BROKEN;
    try {
      const checked = verifier.isOn && verifier.urlCheck(method, arrival);
      if (checked) return notStored(checked, span, 'url_check');
      const signature = verifier.read(arrival);
      claimsSignature = !('problem' in signature);
      if (earlyRefusal) return refuse(earlyRefusal);
      if ('problem' in signature) return refuse(unauthorized(signature, verifier.challenge));
      const body = await readBody();
      if (body instanceof Refusal) return refuse(body);
      if (!verifier.verify(signature, body, path)) {
        unverified.add(source, {
          arrivedAt: arrival.arrivedAt,
          request: verifier.describeRequest(signature, arrival),
          body,
        });
        return refuse(MISMATCH);
      }
      const stored = verifier.storedHeaders(arrival);
      const greeting = verifier.handshake(body, stored);
      if (greeting) return notStored(greeting, span, 'handshake');

      if (!writer.hasRoomFor(body.length)) return refuse(OVERLOADED);

      const parsed = compiled.interpret(body, stored);
      const delivery = { source, body, parsed, trace: span?.traceparent };
      failure = UNAVAILABLE;
      if (!(await gate.isOpen())) return refuse(NO_HANDLERS_YET);
      const receipt = await writer.add(delivery);
      stats.kept(delivery, receipt, span);
      if ('issues' in parsed)
        return withReceipt(answerFor({ status: 'held', issues: parsed.issues }, verifier.answer), receipt, headers);
      return withReceipt(receipt.status === 'accepted' ? compiled.accepted : compiled.duplicate, receipt, headers);
    } catch (error) {
      return refuse(failure, messageOf(error));
    }
  }
}

function notStored(answer: Answer, span: InboxSpan | undefined, outcome: string): Answer {
  span?.end({ outcome });
  return answer;
}
