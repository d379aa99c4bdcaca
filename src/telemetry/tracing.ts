import {
  type Attributes,
  context,
  createContextKey,
  isSpanContextValid,
  type ProxyTracerProvider,
  ROOT_CONTEXT,
  type Span,
  type SpanContext,
  SpanKind,
  SpanStatusCode,
  trace,
} from '@opentelemetry/api';
import { within } from '../runtime/async.js';

const FLUSH_MS = 2_000;
const TRACEPARENT = /^00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})$/;
// Where OpenTelemetry's HTTP instrumentation keeps the span of the request.
const HTTP_SPAN = createContextKey('OpenTelemetry SDK Context Key RPC_METADATA');

// The API always hands out a proxy, which has no tracer until an SDK is registered.
const provider = () => trace.getTracerProvider() as ProxyTracerProvider;
const sdkTracer = () => provider().getDelegateTracer('webhook-inbox');

function toTraceparent(span: SpanContext | undefined): string | undefined {
  if (!span || !isSpanContextValid(span)) return undefined;
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
}

function fromTraceparent(text: string | null | undefined): SpanContext | undefined {
  const [, traceId, spanId, flags = ''] = TRACEPARENT.exec(text ?? '') ?? [];
  return traceId && spanId ? { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true } : undefined;
}

const messaging = (operation: 'send' | 'process', destination: string): Attributes => ({
  'messaging.system': 'webhook_inbox',
  'messaging.operation.name': operation,
  'messaging.operation.type': operation,
  'messaging.destination.name': destination,
});

export interface SpanEnd {
  /** As in the metrics. */
  outcome: string;
  /** Marks the span as failed. A class name or a refusal's code, never a message, which can quote a payload. */
  errorType?: string | undefined;
  eventId?: string | undefined;
  type?: string | undefined;
  bytes?: number | undefined;
}

/** The span of a delivery or an attempt. */
export class InboxSpan {
  readonly #span: Span;
  /** What `events.trace` stores, for the event's jobs to continue from. */
  readonly traceparent: string | undefined;
  /** Under the names that log collectors look for. */
  readonly logFields: { trace_id: string; span_id: string };

  constructor(span: Span) {
    const ids = span.spanContext();
    this.#span = span;
    this.traceparent = toTraceparent(ids);
    this.logFields = { trace_id: ids.traceId, span_id: ids.spanId };
  }

  /** Spans that `work` starts nest inside this one. */
  run<Result>(work: () => Result): Result {
    return context.with(trace.setSpan(ROOT_CONTEXT, this.#span), work);
  }

  end({ outcome, errorType, eventId, type, bytes }: SpanEnd): void {
    this.#span.setAttributes({
      'webhook_inbox.outcome': outcome,
      'webhook_inbox.event.type': type,
      'messaging.message.id': eventId,
      'messaging.message.body.size': bytes,
      'error.type': errorType,
    });
    if (errorType) this.#span.setStatus({ code: SpanStatusCode.ERROR });
    this.#span.end();
  }
}

/** Undefined without an SDK. `source` must be a name from the registry or a fixed word, not a stranger's text. */
export function startDeliverySpan(source: string): InboxSpan | undefined {
  const span = sdkTracer()?.startSpan(`send ${source}`, {
    kind: SpanKind.PRODUCER,
    attributes: messaging('send', source),
  });
  return span && new InboxSpan(span);
}

export interface TracedEvent {
  id: string;
  type: string;
  trace?: string | null | undefined;
  /** It was emitted with a delay. */
  delayed?: boolean | undefined;
}

/** One call of a handler: for one event, or for a batch's. Undefined without an SDK. */
export function startAttemptSpan(
  handler: string,
  events: TracedEvent | readonly TracedEvent[],
  attempt?: number,
): InboxSpan | undefined {
  const tracer = sdkTracer();
  if (!tracer) return undefined;
  const all = [events].flat();
  const only = all.length === 1 ? all[0] : undefined;
  const links = all.flatMap(({ id, trace: traceparent }) => {
    const origin = fromTraceparent(traceparent);
    return origin ? { context: origin, attributes: { 'messaging.message.id': id } } : [];
  });
  // A timer starts a new trace. Otherwise a timer that sets itself again would make a trace that never ends.
  const parent = only && !only.delayed ? links[0]?.context : undefined;
  const attributes = {
    ...messaging('process', handler),
    'messaging.batch.message_count': Array.isArray(events) ? all.length : undefined,
    'messaging.message.id': only?.id,
    'webhook_inbox.event.type': only?.type,
    'webhook_inbox.attempt': attempt,
  };
  // The active context is not used. It belongs to whichever delivery or job happened to wake the worker.
  const from = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
  return new InboxSpan(tracer.startSpan(`process ${handler}`, { kind: SpanKind.CONSUMER, attributes, links }, from));
}

/** The caller's own span, for an event that the user's app emits. */
export function activeTraceparent(): string | undefined {
  return toTraceparent(trace.getActiveSpan()?.spanContext());
}

/** HTTP instrumentation records each request's URL. This replaces it, for a URL that holds a token. */
export function hideUrlToken(pathWithoutToken: string): void {
  const span = (context.active().getValue(HTTP_SPAN) as { span?: Span } | undefined)?.span;
  for (const name of ['url.path', 'http.target', 'http.url']) span?.setAttribute(name, pathWithoutToken);
}

/** Exports the spans that the SDK still holds, before the process exits. */
export async function flushSpans(): Promise<void> {
  const sdk = provider().getDelegate() as { forceFlush?(): Promise<void> };
  // A collector that is away must not fail or hold up a stop.
  await within(FLUSH_MS, Promise.resolve(sdk.forceFlush?.())).catch(() => {});
}
