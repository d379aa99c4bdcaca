// Posts an alert to a chat. Whoever has the URL can post to that chat, so no part of the URL goes into an error or a trace.
import { context, createContextKey } from '@opentelemetry/api';
import { RetryLater } from '../../handlers/errors.js';
import { retryAfterMs } from '../../runtime/retry-after.js';
import { describeError } from '../../telemetry/describe-error.js';
import { politeWaitMs, withCode, withStatus } from '../recipe.js';

// With this key set, OpenTelemetry's instrumentation makes no span. Its span for a request would hold the whole URL.
const SUPPRESS_TRACING = createContextKey('OpenTelemetry SDK Context Key SUPPRESS_TRACING');

// A longer Retry-After would keep alerts back after the chat works again.
const MAX_WAIT_MS = 10 * 60_000;

export async function postAlert(url: URL, text: string, signal: AbortSignal): Promise<void> {
  const headers = { 'content-type': 'application/json' };
  // Following a redirect would turn the POST into a GET, and the GET's 200 would look like a sent alert.
  const post = () =>
    fetch(url, { method: 'POST', headers, body: JSON.stringify({ text }), signal, redirect: 'manual' });
  const response = await context.with(context.active().setValue(SUPPRESS_TRACING, true), post).catch((error) => {
    throw withCode(new Error('The chat could not be reached.'), describeError(error).code);
  });
  await response.body?.cancel();
  if (response.ok) return;
  const delayMs = Math.min(politeWaitMs(retryAfterMs(response.headers)), MAX_WAIT_MS);
  throw withStatus(new RetryLater({ delayMs, message: `The chat answered ${response.status}.` }), response.status);
}
