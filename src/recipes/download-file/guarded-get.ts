import { once } from 'node:events';
import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { useAgent } from 'request-filtering-agent';
import { isPermanent, PermanentError } from '../../handlers/errors.js';
import { withCode, withStatus } from '../recipe.js';

/**
 * Which URLs may be downloaded. The sender chooses the URL, so by default only HTTPS to a public address is allowed.
 */
export interface Reach {
  /**
   * Whether plain HTTP is allowed too.
   * @default false
   */
  allowHttp?: boolean | undefined;
  /**
   * Private addresses or CIDR ranges that are allowed too, such as `['10.0.0.0/8']`.
   * @default []
   */
  allowAddresses?: string[] | undefined;
}

const SILENCE_MS = 60_000;
const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
// What S3, Google Cloud Storage and Azure answer for a signed URL whose time is up.
const EXPIRED = [400, 401, 403, 404, 410];

/** Replaces a library's error, because it may quote the signed URL, which gives access to the file. */
export function withoutUrl(error: NodeJS.ErrnoException): Error {
  if (isPermanent(error)) return error;
  // The guard's errors have no class or code of their own.
  if (/ is not allowed\. Because/.test(error.message)) {
    return new PermanentError(
      'The download URL leads to an address that is not public. To permit it, set allowAddresses.',
    );
  }
  return withCode(new Error(`The download failed: ${error.code ?? error.name}.`), error.code);
}

async function getOnce(url: URL | null, reach: Reach, signal: AbortSignal): Promise<IncomingMessage> {
  if (url?.protocol !== 'https:' && !(url?.protocol === 'http:' && reach.allowHttp)) {
    throw new PermanentError('The download URL, or a redirect from it, is not HTTPS.');
  }
  const request = (url.protocol === 'https:' ? getHttps : getHttp)(url, {
    agent: useAgent(url.href, { allowIPAddressList: reach.allowAddresses ?? [] }),
    headers: { 'accept-encoding': 'identity', 'user-agent': 'webhook-inbox' },
    timeout: SILENCE_MS,
    signal,
  });
  let response: IncomingMessage | undefined;
  request.on('socket', (socket) =>
    socket.on('timeout', () => {
      // Unread bytes show that the reader has paused, so the server is not at fault.
      if (response?.readableLength) socket.setTimeout(SILENCE_MS);
      else (response ?? request).destroy(withCode(new Error('The server is silent.'), 'ETIMEDOUT'));
    }),
  );
  // Once the response has come, its own stream reports a failure too.
  request.on('error', () => {});
  [response] = (await once(request, 'response')) as [IncomingMessage];
  return response;
}

/** Opens a URL that a sender chose. Every hop is checked at the address that it actually connects to. */
export async function guardedGet(first: URL, reach: Reach, signal: AbortSignal): Promise<IncomingMessage> {
  let url: URL | null = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response: IncomingMessage = await getOnce(url, reach, signal).catch((error) =>
      Promise.reject(withoutUrl(error)),
    );
    const { statusCode: status = 0, headers } = response;
    // Any other 2xx is not the file: a 202 comes before it is ready, and a 206 is a piece of it.
    if (status === 200) return response;
    response.destroy();
    if (EXPIRED.includes(status)) {
      const message = `The download URL has expired or was refused (${status}). Generate the file again.`;
      throw withStatus(new PermanentError(message), status);
    }
    if (!REDIRECTS.includes(status) || !headers.location) {
      throw withStatus(new Error(`The file's server answered ${status}, and not with the whole file.`), status);
    }
    // Node reads headers as Latin-1, and servers write UTF-8.
    url = URL.parse(Buffer.from(headers.location, 'latin1').toString(), url?.href);
  }
  throw new Error(`The download URL redirects more than ${MAX_REDIRECTS} times.`);
}
