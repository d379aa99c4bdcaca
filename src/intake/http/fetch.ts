// Requests and answers in the form of the Fetch standard, which Hono and Next.js use.
import { Readable } from 'node:stream';
import type { ReadableStream } from 'node:stream/web';
import type { Answer } from '../answers.js';
import { closeAfterLinger, type HttpRequest, withoutOrigin } from './request.js';

const STATUSES_WITHOUT_BODY = [204, 205, 304];

function discard(body: Readable): void {
  closeAfterLinger(body);
  // A stream that no socket feeds may never wait. Without a pause after each chunk, it would block every timer.
  body.on('data', () => {
    body.pause();
    setImmediate(() => body.resume());
  });
  body.resume();
}

/** A body that the inbox has not begun to read is left to the host, as after any other route. */
export async function answerFetch(
  request: Request,
  answerOf: (request: HttpRequest) => Answer | Promise<Answer>,
): Promise<Response> {
  let stream: Readable | undefined;
  const { status, body, headers } = await answerOf({
    method: request.method,
    url: withoutOrigin(request.url),
    headers: Object.fromEntries(request.headers),
    isConsumed: request.bodyUsed || Boolean(request.body?.locked),
    body() {
      if (!request.body) return Buffer.alloc(0);
      // The sender may hang up after its answer, when nothing else listens for an error.
      stream = Readable.fromWeb(request.body as ReadableStream).on('error', () => {});
      return stream;
    },
  });
  if (stream && !stream.readableEnded && !stream.destroyed) discard(stream);
  if (STATUSES_WITHOUT_BODY.includes(status)) return new Response(null, { status, headers });
  return new Response(body, { status, headers: { 'content-type': 'application/json', ...headers } });
}
