import { createSecretKey } from 'node:crypto';
import * as z from 'zod';
import type { Handler, HandlerOptions } from '../handlers/define.js';
import { PermanentError, RetryLater } from '../handlers/errors.js';
import { UserError } from '../runtime/user-error.js';
import type { EventOf, InboxEvent, TypePattern } from '../sources/event-types.js';
import { hmacOf } from '../sources/signature.js';
import { required, retryAfterMs } from './http.js';

export interface ForwardOptions<On extends TypePattern> extends HandlerOptions<EventOf<On>> {
  on: On | readonly On[];
  url: string | undefined;
  /** Base64, with or without `whsec_`, as the Standard Webhooks libraries take it. */
  secret: string | undefined;
}

/** The payload goes in as the text that was sent, so large numbers stay exact. */
function envelopeOf({ id, type, receivedAt, rawBody }: InboxEvent): Buffer<ArrayBuffer> {
  const head = JSON.stringify({ type, timestamp: receivedAt, eventId: id }).slice(0, -1);
  return Buffer.from(`${head},"data":${new TextDecoder().decode(rawBody)}}`);
}

/** Passes events on to a service of your own, signed as Standard Webhooks. */
export function forward<const On extends TypePattern>({ url, secret, ...options }: ForwardOptions<On>): Handler<On> {
  const target = URL.parse(required('forward', 'url', url));
  if (!target || !/^https?:$/.test(target.protocol) || target.username) {
    throw new UserError('The url of forward must start with http:// or https://, and hold no user name.');
  }
  const encoded = required('forward', 'secret', secret).replace(/^whsec_/, '');
  if (!encoded || !z.validate(z.base64(), encoded)) {
    throw new UserError('The secret of forward must be base64. Make one with: openssl rand -base64 32');
  }
  const key = createSecretKey(encoded, 'base64');

  return {
    timeoutMs: 30_000,
    ...options,
    async handle(event, { idempotencyKey, signal }) {
      const body = envelopeOf(event as InboxEvent);
      const timestamp = String(Math.floor(Date.now() / 1000));
      const headers = {
        'content-type': 'application/json',
        'webhook-id': idempotencyKey,
        'webhook-timestamp': timestamp,
        'webhook-signature': `v1,${hmacOf(key, body, `${idempotencyKey}.${timestamp}.`).toString('base64')}`,
      };
      // A redirect that was followed would turn into a GET, whose 200 would pass for a delivery.
      const response = await fetch(target, { method: 'POST', headers, body, signal, redirect: 'manual' });
      await response.body?.cancel();
      if (response.status === 429) throw new RetryLater({ delayMs: retryAfterMs(response), pauseHandler: true });
      if (response.status === 410) throw new PermanentError(`${target.host} answered 410: it wants no more.`);
      if (!response.ok) throw new Error(`${target.host} answered ${response.status}.`);
    },
  };
}
