import * as z from 'zod';
import type { Handler, HandlerContext, HandlerOptions } from '../handlers/define.js';
import { PermanentError, RetryLater } from '../handlers/errors.js';
import { UserError } from '../runtime/user-error.js';
import type { EventOf } from '../sources/event-types.js';
import { required, retryAfterMs } from './http.js';

type Complete = EventOf<'talonic:extraction.complete'>;

export interface Extraction {
  id: string;
  status: 'complete';
  document: { id: string; filename: string; pages: number; type_detected: string };
  data: Record<string, unknown>;
  confidence: { overall: number; fields: Record<string, unknown> };
  [extra: string]: unknown;
}

export interface FetchExtractionOptions extends HandlerOptions<Complete> {
  apiKey: string | undefined;
  baseUrl?: string | undefined;
  /** For a Talonic source of another name. */
  source?: string;
  handle(extraction: Extraction, event: Complete, context: HandlerContext): unknown;
}

// Each try counts against a daily quota that may be only 500 calls.
const REFUSED_KEY_WAIT_MS = 15 * 60_000;

const answerRule = z.object({ status: z.string() });

async function readExtraction(response: Response, { log }: HandlerContext): Promise<Extraction> {
  const { status } = response;
  if (status !== 200) await response.body?.cancel();
  if (status === 429)
    throw new RetryLater({ delayMs: retryAfterMs(response), pauseHandler: true, message: "Talonic's quota is spent." });
  if (status === 404) throw new PermanentError('Talonic has no such extraction (404).');
  if (status === 401 || status === 403) {
    const message = `Talonic refused the API key (${status}). Correct it, restart, and resume this handler. Its jobs wait.`;
    log.error(message);
    throw new RetryLater({ delayMs: REFUSED_KEY_WAIT_MS, pauseHandler: true, message });
  }
  if (status !== 200) throw new Error(`Talonic answered ${status}.`);

  const extraction = await response.json();
  if (!z.validate(answerRule, extraction)) throw new Error("Talonic's answer has no status.");
  if (extraction.status === 'failed') throw new PermanentError('Talonic says that this extraction failed.');
  if (extraction.status !== 'complete') throw new Error(`The extraction is still "${extraction.status}".`);
  return extraction as Extraction;
}

/** Gets the full result of a Talonic extraction, which its event only names, and gives it to `handle`. */
export function fetchExtraction(settings: FetchExtractionOptions): Handler<'talonic:extraction.complete'> {
  const { apiKey, baseUrl = 'https://api.talonic.com', source = 'talonic', handle, ...options } = settings;
  // Checked now, since fetch would quote a bad header value in its error.
  const key = required('fetchExtraction', 'apiKey', apiKey);
  if (!/^[!-~]+$/.test(key))
    throw new UserError('The apiKey of fetchExtraction has a space or an unusual character. Copy it again.');
  return {
    ...options,
    on: `${source}:extraction.complete` as Complete['type'],
    async handle(event, context) {
      const url = `${baseUrl.replace(/\/$/, '')}/v1/extractions/${encodeURIComponent(event.payload.data.extraction_id)}`;
      const response = await fetch(url, { headers: { authorization: `Bearer ${key}` }, signal: context.signal });
      await handle(await readExtraction(response, context), event, context);
    },
  };
}
