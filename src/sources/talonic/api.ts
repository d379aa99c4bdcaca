import * as z from 'zod';
import { flawOf, tidy } from '../../runtime/pasted-text.js';
import { UserError } from '../../runtime/user-error.js';
import { parseBody } from '../body.js';
import { TalonicError } from './api-error.js';

/** How to reach Talonic's API. */
export interface TalonicAccess {
  /** A Talonic API key, which starts with `tlnc_`. If it is undefined, you get an error that says so. */
  apiKey: string | undefined;
  /**
   * The API's address. An empty value counts as unset.
   * @default 'https://api.talonic.com'
   */
  baseUrl?: string | undefined;
}

/** The result of an extraction, from `GET /v1/extractions/:id`. Further fields of Talonic's are kept. */
export interface Extraction {
  /** The same as the event's `extraction_id`. */
  id: string;
  /** Always `complete`, even where Talonic spells it `completed`. */
  status: 'complete';
  /** The document that was read. Any of its fields may be absent. */
  document: { id?: string; filename?: string; pages?: number; type_detected?: string; [extra: string]: unknown };
  /** The extracted values, by field name. */
  data: Record<string, unknown>;
  /** How sure Talonic is, from 0 to 1, overall and for each field. */
  confidence: { overall?: number; fields?: Record<string, unknown>; [extra: string]: unknown };
  [extra: string]: unknown;
}

export interface ExtractRequest {
  documentId: string;
  schema: { schema: string } | { schema_id: string };
  idempotencyKey: string;
}

export interface ListQuery {
  status?: 'complete' | 'processing' | 'failed';
  limit?: number;
  cursor?: string | undefined;
  order?: 'asc' | 'desc';
}

const status = z.string().transform((text) => (text === 'completed' ? 'complete' : text));
const withStatus = z.looseObject({ status });
const anyObject = z.looseObject({});
const result = z.looseObject({ id: z.string(), document: anyObject, data: anyObject, confidence: anyObject });
const listed = z.looseObject({
  id: z.string(),
  status,
  // One item with a missing or odd field must not fail its whole page.
  document_id: z.string().optional().catch(undefined),
  document_filename: z.string().nullish().catch(undefined),
  confidence_overall: z.number().nullish().catch(undefined),
  created_at: z.string(),
});
const page = z.object({
  data: z.array(listed),
  pagination: z.looseObject({ has_more: z.boolean(), next_cursor: z.string().nullish() }),
});

const configuration = z.object({
  url: z.string(),
  events: z.array(z.string()).nullish(),
  is_active: z.boolean().nullish(),
  source_connection_id: z.string().nullish(),
});
const withId = z.object({ id: z.string().nullish() }).nullish();

export type ListedExtraction = z.output<typeof listed>;
export type WebhookConfiguration = z.output<typeof configuration>;

function checked<Rule extends z.ZodType>(rule: Rule, answer: unknown): z.output<Rule> {
  const { data, error } = rule.safeParse(answer);
  if (!error) return data;
  const path = error.issues[0]?.path.join('.');
  throw new Error(`Talonic's answer ${path ? `has no valid "${path}"` : 'is not a JSON object'}.`);
}

function jsonOrNothing(body: Buffer): unknown {
  try {
    return parseBody(body);
  } catch {
    return undefined; // Such as a proxy's error page.
  }
}

/** The calls that we make to Talonic. A call throws a `TalonicError` unless it gets a 2xx. No call is retried here. */
export class TalonicApi {
  readonly #baseUrl: string;
  readonly #apiKey: string;

  /** `names` are what the user calls the two settings, for errors. */
  constructor({ apiKey, baseUrl }: TalonicAccess, names: Record<keyof TalonicAccess, string>) {
    this.#apiKey = tidy(apiKey) ?? '';
    if (!this.#apiKey) throw new UserError(`${names.apiKey} is not set. It needs a Talonic API key (tlnc_…).`);
    // Checked now, since fetch would quote a bad header value in its error.
    const flaw =
      flawOf(this.#apiKey) ?? (/[^!-~]/.test(this.#apiKey) && 'has a space or an unusual character. Copy it again');
    if (flaw) throw new UserError(`${names.apiKey} ${flaw}.`);

    const url = URL.parse(tidy(baseUrl) ?? 'https://api.talonic.com');
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new UserError(`${names.baseUrl} must start with http:// or https://, and hold no user name.`);
    }
    this.#baseUrl = url.origin + url.pathname.replace(/(\/v1)?\/*$/, '');
  }

  /** The result has `extraction` only if the status is `complete`. */
  async getExtraction(id: string, signal?: AbortSignal): Promise<{ status: string; extraction?: Extraction }> {
    const { body } = await this.#call(`/v1/extractions/${encodeURIComponent(id)}`, signal);
    const answer = checked(withStatus, body);
    if (answer.status !== 'complete') return { status: answer.status };
    return { status: answer.status, extraction: checked(result, answer) as Extraction };
  }

  /** One page. The result has `nextCursor` only if more pages follow. */
  async listExtractions(
    query: ListQuery,
    signal?: AbortSignal,
  ): Promise<{ items: ListedExtraction[]; nextCursor: string | undefined }> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const { body } = await this.#call(`/v1/extractions?${new URLSearchParams(given)}`, signal);
    const { data, pagination } = checked(page, body);
    if (!pagination.has_more) return { items: data, nextCursor: undefined };
    if (!pagination.next_cursor || pagination.next_cursor === query.cursor) {
      throw new Error('Talonic says that it has more extractions, but gives no new cursor to them.');
    }
    return { items: data, nextCursor: pagination.next_cursor };
  }

  async listWebhooks(signal?: AbortSignal): Promise<WebhookConfiguration[]> {
    const body = await this.#getIfExists('/v1/webhooks', signal, { data: [] });
    return checked(z.object({ data: z.array(configuration) }), body).data;
  }

  /** The id of an extraction's document, if Talonic has one. */
  async findDocumentId(extractionId: string, signal?: AbortSignal): Promise<string | undefined> {
    const body = await this.#getIfExists(`/v1/extractions/${encodeURIComponent(extractionId)}`, signal);
    return checked(z.object({ document: withId }), body).document?.id ?? undefined;
  }

  /** The id of the source connection that a document came through, if it came through one. */
  async findSourceConnectionId(documentId: string, signal?: AbortSignal): Promise<string | undefined> {
    const body = await this.#getIfExists(`/v1/documents/${encodeURIComponent(documentId)}`, signal);
    return checked(z.object({ source: withId }), body).source?.id ?? undefined;
  }

  /** Costs credits. Returns the result if Talonic gave it at once, and nothing if it queued a job. */
  async extract(
    { documentId, schema, idempotencyKey }: ExtractRequest,
    signal?: AbortSignal,
  ): Promise<Record<string, unknown> | undefined> {
    const form = new FormData();
    for (const [name, value] of Object.entries({ document_id: documentId, ...schema })) form.set(name, value);
    const headers = { 'idempotency-key': idempotencyKey };
    const { status, body } = await this.#call('/v1/extract', signal, { method: 'POST', headers, body: form });
    return status === 202 ? undefined : checked(anyObject, body);
  }

  /** Gives `absent` in place of a 404. */
  async #getIfExists(path: string, signal?: AbortSignal, absent: object = {}): Promise<unknown> {
    try {
      return (await this.#call(path, signal)).body;
    } catch (error) {
      if (error instanceof TalonicError && error.status === 404) return absent;
      throw error;
    }
  }

  async #call(path: string, signal?: AbortSignal, init?: RequestInit): Promise<{ status: number; body: unknown }> {
    const response = await fetch(this.#baseUrl + path, {
      ...init,
      headers: { ...init?.headers, accept: 'application/json', authorization: `Bearer ${this.#apiKey}` },
      // Following a redirect would turn a POST into a GET, and the GET's 200 would look like the POST's success.
      redirect: 'manual',
      signal: signal ?? null,
    });
    const body = jsonOrNothing(Buffer.from(await response.arrayBuffer()));
    if (!response.ok) throw new TalonicError(response, body);
    return { status: response.status, body };
  }
}
