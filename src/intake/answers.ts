import type { ServerResponse } from 'node:http';
import type { Issue } from '../sources/interpret.js';
import type { SignatureProblem } from '../sources/signature.js';
import type { WrongToken } from '../sources/verifier.js';

export interface Answer {
  status: number;
  /** JSON, unless `headers` has another content type. */
  body: string;
  headers?: Record<string, string>;
  /** Set when the delivery was stored. The body may not say so, because some senders need a reply of their own. */
  kept?: Kept;
}

export type Kept = { status: 'accepted' | 'duplicate' } | { status: 'held'; issues: Issue[] };

/** The answer to a delivery that is not accepted. The code comes from a fixed list, so it can be a metric's label. */
export class Refusal implements Answer {
  readonly body: string;
  readonly headers: Record<string, string>;
  /** The cause and the fix, for the log. The sender does not see it. */
  readonly advice: string;

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    { headers = {}, advice = message }: { headers?: Record<string, string>; advice?: string } = {},
  ) {
    this.body = JSON.stringify({ error: { code, message } });
    this.headers = status === 503 ? { 'retry-after': '5', ...headers } : headers;
    this.advice = advice;
  }
}

/** `own` is the reply that the source's sender needs, if it needs one. */
export function answerFor(kept: Kept, own: Answer | undefined): Answer {
  if (own) return { ...own, headers: { ...own.headers, 'webhook-inbox-status': kept.status }, kept };
  return { status: kept.status === 'held' ? 202 : 200, body: JSON.stringify(kept), kept };
}

export const NOT_FOUND = new Refusal(404, 'not_found', 'Nothing is here. Deliveries go to POST /webhooks/<source>.');
export const UNKNOWN_SOURCE = new Refusal(404, 'unknown_source', 'There is no such source, or its key is not set.');
export const NOT_POST = new Refusal(405, 'method_not_allowed', 'Deliveries must be sent with POST.', {
  headers: { allow: 'POST' },
});
export const ENCODED = new Refusal(
  415,
  'unsupported_encoding',
  'Send the body as it was signed, with no Content-Encoding.',
);
export const TOO_SLOW = new Refusal(408, 'upload_timeout', 'The body took too long to arrive.');
export const CUT_OFF = new Refusal(400, 'upload_aborted', 'The body ended before it was whole.');
export const MISMATCH = new Refusal(
  401,
  'signature_mismatch',
  'The signature does not match the body. The key is wrong, or the bytes changed on the way.',
);
export const UNAVAILABLE = new Refusal(503, 'database_unavailable', 'The delivery could not be stored. Send it again.');
export const OVERLOADED = new Refusal(503, 'overloaded', 'Too many bytes are waiting. Send the delivery again.');
export const STOPPING = new Refusal(
  503,
  'stopping',
  'This receiver is starting or stopping. Send the delivery again.',
  {
    headers: { connection: 'close' },
  },
);
export const NO_HANDLERS_YET = new Refusal(
  503,
  'no_handlers_yet',
  'This receiver is waiting for its first worker. Send the delivery again.',
  {
    advice:
      'No process has registered a handler in this database yet, so an event would get no jobs. ' +
      'Start a worker that has a handler, or give this receiver the handlers folder.',
  },
);
const misconfigured = (advice: string) =>
  new Refusal(503, 'body_consumed', 'The receiver is misconfigured. Send the delivery again later.', { advice });
export const CONSUMED = misconfigured(
  'A body parser such as express.json() read the bytes before the inbox could verify them. ' +
    'Give the request to the inbox before any body parser, or keep the bytes in req.rawBody.',
);
export const ALTERED = misconfigured(
  'The app gave the inbox a body whose length is not its Content-Length. Keep middleware away from /webhooks. ' +
    'In Next.js, a proxy.ts or middleware.ts cuts a large body short.',
);
export const BROKEN = new Refusal(503, 'internal_error', 'The receiver failed. Send the delivery again.');

const TOKEN_MISMATCH = 'token_mismatch';

export const unauthorized = ({ problem, message }: SignatureProblem | WrongToken, headers: Record<string, string>) =>
  new Refusal(401, problem === 'token' ? TOKEN_MISMATCH : `signature_${problem}`, message, { headers });

export const tooLarge = (limit: number) =>
  new Refusal(413, 'body_too_large', `The body is over this receiver's limit of ${limit} bytes (MAX_BODY_BYTES).`);

export const REFUSAL_CODES = [
  ...['missing', 'malformed', 'scheme', 'expired', 'mismatch'].map((problem) => `signature_${problem}`),
  TOKEN_MISMATCH,
  ...[UNKNOWN_SOURCE, NOT_POST, ENCODED, TOO_SLOW, CUT_OFF, tooLarge(0)].map(({ code }) => code),
  ...[UNAVAILABLE, OVERLOADED, STOPPING, NO_HANDLERS_YET, CONSUMED, BROKEN].map(({ code }) => code),
];

// `res.json` would serialise again, and work out a charset and an ETag.
export function send(response: ServerResponse, { status, body, headers }: Answer): void {
  if (status === 204) return void response.writeHead(status, headers).end();
  response.writeHead(status, {
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(body),
    ...headers,
  });
  response.end(body);
}
