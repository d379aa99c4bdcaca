import got, { HTTPError, RequestError } from 'got';
import { RequestFilteringHttpAgent, RequestFilteringHttpsAgent } from 'request-filtering-agent';
import { PermanentError } from '../handlers/errors.js';

export interface Reach {
  allowHttp?: boolean | undefined;
  /** Private addresses or CIDR ranges that may be reached too. */
  allowAddresses?: string[] | undefined;
}

const SILENCE_MS = 60_000;
// What S3, Google Cloud Storage and Azure answer for a signed URL whose time is up.
const EXPIRED = [400, 401, 403, 404, 410];

/** got's own errors quote the URL, and its signature gives access to the file. */
function withoutUrl(error: unknown): unknown {
  if (!(error instanceof RequestError)) return error;
  if (error.cause instanceof PermanentError) return error.cause;
  if (error instanceof HTTPError) {
    const { statusCode } = error.response;
    if (!EXPIRED.includes(statusCode)) return new Error(`The file's server answered ${statusCode}.`);
    return new PermanentError(`The download URL has expired or was refused (${statusCode}). Generate the file again.`);
  }
  // The guard's errors have no class or code of their own.
  if (/ is not allowed\. Because/.test(error.message)) {
    return new PermanentError(
      'The download URL leads to an address that is not public. To permit it, set allowAddresses.',
    );
  }
  return Object.assign(new Error(`The download failed: ${error.code}.`), { code: error.code });
}

/** Streams a URL that a sender chose. Every hop is checked at the address that it actually connects to. */
export async function* guardedGet(
  url: URL,
  { allowHttp, allowAddresses = [] }: Reach,
  maxBytes: number,
  signal: AbortSignal,
): AsyncGenerator<Buffer> {
  const checkProtocol = ({ protocol }: URL) => {
    if (protocol === 'https:' || (protocol === 'http:' && allowHttp)) return;
    throw new PermanentError('The download URL, or a redirect from it, is not HTTPS.');
  };
  const guard = { allowIPAddressList: allowAddresses };
  checkProtocol(url);
  try {
    const stream = got.stream(url, {
      agent: { http: new RequestFilteringHttpAgent(guard), https: new RequestFilteringHttpsAgent(guard) },
      hooks: { beforeRedirect: [(next) => checkProtocol(next.url as URL)] },
      maxRedirects: 5,
      timeout: { socket: SILENCE_MS },
      signal,
    });
    let bytes = 0;
    for await (const chunk of stream) {
      bytes += chunk.length;
      if (Math.max(bytes, stream.downloadProgress.total ?? 0) > maxBytes) {
        throw new PermanentError(`The file is larger than maxBytes, which is ${maxBytes}.`);
      }
      yield chunk;
    }
  } catch (error) {
    throw withoutUrl(error);
  }
}
