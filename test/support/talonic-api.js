import { buffer } from 'node:stream/consumers';
import { startMock } from './inbox.js';

export const API_KEY = 'tlnc_test_key';

/** An answer in Talonic's flat form of an error. */
export const failure = (statusCode, code, { retryable, headers } = {}) => ({
  status: statusCode,
  headers,
  body: { statusCode, code, error: 'Error', message: `A made-up ${code}.`, retryable },
});

/** A synthetic extraction. A higher `n` is a minute newer. The fields of `inList` replace those of its item in the list. */
export const extraction = (n, fields = {}) => ({
  id: `ext_${n}`,
  status: 'complete',
  document: { id: `doc_${n}`, filename: `invoice-${n}.pdf` },
  data: { total_amount: n },
  confidence: { overall: 0.97 },
  created_at: new Date(Date.UTC(2026, 0, 1, 0, n)).toISOString(),
  ...fields,
});

function list(extractions, query) {
  const wanted = extractions.filter(({ status }) => status === (query.get('status') ?? status));
  if (query.get('order') !== 'asc') wanted.reverse();
  const limit = Math.min(Number(query.get('limit') ?? 20), 100);
  const from = wanted.findIndex(({ id }) => `after:${id}` === query.get('cursor')) + 1;
  const data = wanted.slice(from, from + limit).map(({ id, status, document, confidence, created_at, inList }) => ({
    id,
    status,
    document_id: document.id,
    document_filename: document.filename,
    confidence_overall: confidence.overall,
    created_at,
    ...inList,
  }));
  const has_more = from + limit < wanted.length;
  const next_cursor = has_more ? `after:${data.at(-1).id}` : null;
  return { body: { data, pagination: { total: wanted.length, limit, has_more, next_cursor } } };
}

/**
 * Stands in for Talonic's API. Read or change these at any time:
 *
 * - `extractions`: what it knows, oldest first.
 * - `webhooks`: its webhook configurations.
 * - `connections`: the id of each document's source connection, by document id.
 * - `requests`: each `{ method, path, query, headers }` so far.
 * - `answers`: `{ status, headers, body }` to give first, in turn. For `undefined` it answers as usual.
 * - `callsLeft`: the quota, after which it answers 429.
 * - `charged`: each `POST /v1/extract` that cost credits, as its form's fields and `key`.
 * - `onExtract(form)`: runs for each of those, and may return its answer. The default is a 202.
 * - `keys`: the answers that it remembers by `Idempotency-Key`. Clear it to act as if 24 hours had passed.
 */
export async function startTalonicApi(fields = {}) {
  const api = {
    extractions: [],
    webhooks: [],
    connections: {},
    requests: [],
    answers: [],
    callsLeft: Infinity,
    charged: [],
    keys: new Map(),
    ...fields,
  };

  async function extract(request) {
    const { 'content-type': type = '', 'idempotency-key': key } = request.headers;
    if (!type.startsWith('multipart/form-data')) return failure(400, 'VALIDATION_ERROR');
    const form = Object.fromEntries(await new Response(await buffer(request), { headers: request.headers }).formData());
    if (!form.document_id || (form.schema && form.schema_id)) return failure(400, 'VALIDATION_ERROR');
    if (key && api.keys.has(key)) return api.keys.get(key);
    api.keys.set(key, failure(409, 'CONFLICT'));
    api.charged.push({ ...form, key });
    const job = { id: `job_${api.charged.length}`, poll_url: `/v1/jobs/job_${api.charged.length}` };
    const answer = (await api.onExtract?.(form)) ?? { status: 202, body: { job } };
    api.keys.set(key, answer);
    return answer;
  }

  function route(request, { pathname, searchParams }) {
    if (request.headers.authorization !== `Bearer ${API_KEY}`) return failure(401, 'UNAUTHORIZED');
    if (api.callsLeft-- <= 0) {
      const reset = String(Math.floor(Date.now() / 1000) + 3600);
      return failure(429, 'QUOTA_EXCEEDED', { headers: { 'x-ratelimit-reset': reset } });
    }
    const call = `${request.method} ${pathname}`;
    if (call === 'POST /v1/extract') return extract(request);
    if (call === 'GET /v1/extractions') return list(api.extractions, searchParams);
    if (call === 'GET /v1/webhooks') return { body: { data: api.webhooks } };
    const documentId = /^GET \/v1\/documents\/(.+)/.exec(call)?.[1];
    if (documentId) return { body: { id: documentId, source: { id: api.connections[documentId] ?? null } } };
    const body = api.extractions.find(({ id }) => call === `GET /v1/extractions/${encodeURIComponent(id)}`);
    return body ? { body } : failure(404, 'RESOURCE_NOT_FOUND');
  }

  const { url } = await startMock(async (request, response) => {
    const target = new URL(request.url, 'http://talonic');
    const query = Object.fromEntries(target.searchParams);
    api.requests.push({ method: request.method, path: target.pathname, query, headers: request.headers });
    const { status = 200, headers, body = '' } = api.answers.shift() ?? (await route(request, target));
    response.writeHead(status, { 'content-type': 'application/json', ...headers });
    response.end(typeof body === 'string' ? body : JSON.stringify(body));
  });
  return Object.assign(api, { url });
}
