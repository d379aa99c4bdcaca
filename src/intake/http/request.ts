import type { Readable } from 'node:stream';
import type { Headers } from '../../sources/signature.js';

/** A request to the inbox, whichever server or framework has received it. */
export interface HttpRequest {
  method: string | undefined;
  /** The path and the query, as the sender gave them. */
  url: string;
  headers: Headers;
  /** Whether the host app has read the body, and has not kept its bytes. */
  isConsumed: boolean;
  /** The body's stream, or the bytes that the host app has kept. Call it at most once. */
  body(): Readable | Buffer;
}

/** A request line may have a whole URL. `new URL` would take the first segment of `//webhooks/portal` for a host. */
export const withoutOrigin = (url: string): string => url.replace(/^https?:\/\/[^/?]*/i, '');

export const pathOf = (url: string): string => withoutOrigin(url).replace(/[?#].*/s, '');

/**
 * How long the rest of a refused body is still read. Closing at once would reset the connection, and a sender that is
 * still writing would never see its answer.
 */
const LINGER_MS = 5_000;

export function closeAfterLinger(body: Readable): void {
  const timer = setTimeout(() => body.destroy(), LINGER_MS).unref();
  body.once('close', () => clearTimeout(timer));
}
