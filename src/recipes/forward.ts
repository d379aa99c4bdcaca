import { createHmac } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { HandlerOptions } from '../handlers/define.js';
import { PermanentError, RetryLater } from '../handlers/errors.js';
import { tidy } from '../runtime/pasted-text.js';
import { retryAfterMs } from '../runtime/retry-after.js';
import { UserError } from '../runtime/user-error.js';
import { isForm } from '../sources/body.js';
import type { EventOf, InboxEvent, TypePattern } from '../sources/event-types.js';
import { httpUrlOf, politeWaitMs, type Recipe, recipe, required, withStatus } from './recipe.js';

/** The options of {@link forward}. It also takes a handler's fields, such as `concurrency`. */
export interface ForwardOptions<On extends TypePattern> extends HandlerOptions<EventOf<On>> {
  /** The event types to forward, such as `'*'` or `['portal:*', 'talonic:run.completed']`. */
  on: On | readonly On[];
  /** Where to post each event. It must start with `http://` or `https://`. */
  url: string | undefined;
  /**
   * The signing key: at least 24 bytes in base64, with or without `whsec_`. Make one with `openssl rand -base64 32`.
   */
  secret: string | undefined;
  /**
   * The old signing key, while you change to a new one. Each request is then signed with both keys.
   * @default undefined
   */
  previousSecret?: string | undefined;
}

const SHORTEST_SECRET_BYTES = 24;
const OVERLOAD_WAIT_MS = 1_000;

function keyOf(option: string, secret: string | undefined): Buffer {
  const encoded = required('forward', option, secret).replace(/^whsec_/, '');
  const key = Buffer.from(encoded, 'base64');
  if (z.validate(z.base64(), encoded) && key.length >= SHORTEST_SECRET_BYTES) return key;
  throw new UserError(
    `The ${option} of forward must be base64, of at least ${SHORTEST_SECRET_BYTES} bytes. ` +
      'Make one with: openssl rand -base64 32',
  );
}

function check({ url, secret, previousSecret }: Pick<ForwardOptions<string>, 'url' | 'secret' | 'previousSecret'>) {
  const target = httpUrlOf('forward', 'url', url);
  const keys = [keyOf('secret', secret)];
  if (tidy(previousSecret)) keys.push(keyOf('previousSecret', previousSecret));
  return { target, keys };
}

const ifAny = (fields: object) => (Object.keys(fields).length > 0 ? fields : undefined);

/** A JSON payload goes in as the text that was sent, so large numbers stay exact. */
function envelopeOf({
  id,
  type,
  receivedAt,
  parentId,
  headers,
  query,
  payload,
  rawBody,
}: InboxEvent): Buffer<ArrayBuffer> {
  const fields = { type, timestamp: receivedAt, eventId: id, parentId, headers: ifAny(headers), query: ifAny(query) };
  const head = JSON.stringify(fields).slice(0, -1);
  const data = isForm(rawBody) ? JSON.stringify(payload) : new TextDecoder().decode(rawBody);
  return Buffer.from(`${head},"data":${data}}`);
}

function headersFor(keys: Buffer[], id: string, body: Buffer): Record<string, string> {
  const timestamp = String(Math.floor(Date.now() / 1000));
  const signatures = keys.map((key) =>
    createHmac('sha256', key).update(`${id}.${timestamp}.`).update(body).digest('base64'),
  );
  return {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': timestamp,
    'webhook-signature': signatures.map((signature) => `v1,${signature}`).join(' '),
  };
}

function errorFor({ status, headers }: Response, host: string): Error {
  const message = `${host} answered ${status}.`;
  if (status === 410) {
    return new PermanentError(
      `${message} That asks for no more events, so this handler is paused until you resume it.`,
      {
        pauseHandler: true,
      },
    );
  }
  const askedMs = retryAfterMs(headers);
  if (askedMs === undefined && status !== 429) return new Error(message);
  // A 429 or a 503 is about the whole service, so the handler pauses. Another status may be about this one event.
  return new RetryLater({ delayMs: politeWaitMs(askedMs), pauseHandler: status === 429 || status === 503, message });
}

/**
 * A handler that posts events to a service of your own, signed as Standard Webhooks. Your service may get an event more
 * than once, so it should dedupe on the `webhook-id` header. Here `timeoutMs` defaults to 30 seconds.
 *
 * @example
 * // handlers/forward-all.ts
 * export default forward({ on: '*', url: process.env.FORWARD_URL, secret: process.env.FORWARD_SECRET });
 */
export function forward<const On extends TypePattern>(settings: ForwardOptions<On>): Recipe<On, ForwardOptions<On>> {
  return recipe<On, ForwardOptions<On>, ReturnType<typeof check>>(
    { name: 'forward', takes: ['on', 'url', 'secret', 'previousSecret'] },
    settings,
    check,
    ({ url, secret, previousSecret, ...options }, checked) => ({
      timeoutMs: 30_000,
      ...options,
      async handle(event, { idempotencyKey, signal }) {
        const { target, keys } = checked();
        const body = envelopeOf(event as InboxEvent);
        const headers = headersFor(keys, idempotencyKey, body);
        // Following a redirect would turn the POST into a GET, and the GET's 200 would look like a delivery.
        const response = await fetch(target, { method: 'POST', headers, body, signal, redirect: 'manual' });
        await response.body?.cancel();
        if (response.ok) return;
        // The service may be overloaded. This job keeps its slot for a moment, which slows the other jobs. Pausing the
        // handler instead would let one bad event stop them all.
        if (response.status === 502 || response.status === 504) await sleep(OVERLOAD_WAIT_MS, null, { signal });
        throw withStatus(errorFor(response, target.host), response.status);
      },
    }),
  );
}
