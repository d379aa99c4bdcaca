import { UserError } from '../../runtime/user-error.js';
import type { CatchUp, ListedEvent } from '../define.js';
import { type ListedExtraction, type TalonicAccess, TalonicApi } from './api.js';
import { findScope, type Scope } from './scope.js';

const EVENT = 'extraction.complete';
const PAGE_SIZE = 100;
const LOOKUPS_AT_ONCE = 10;
const TIMEOUT_MS = 30_000;

const timeout = () => AbortSignal.timeout(TIMEOUT_MS);

function toItem({ id, document_id, document_filename, confidence_overall, created_at }: ListedExtraction) {
  // JavaScript would read a time with no zone in the server's own zone.
  const createdAt = new Date(created_at.replace(/[T ][\d:.]+$/, '$&Z'));
  if (Number.isNaN(createdAt.getTime())) throw new UserError(`Talonic's list has a "created_at" that is not a time.`);
  const data = { document_id, extraction_id: id, filename: document_filename, confidence_overall };
  const timestamp = createdAt.toISOString();
  return { createdAt, payload: { event: EVENT, delivery_id: `caught-up:${id}`, timestamp, caught_up: true, data } };
}

type Item = ReturnType<typeof toItem>;

/** Fills in a missing document id. Returns nothing if the document is outside the scope. */
async function lookUp(api: TalonicApi, scope: Scope, { createdAt, payload }: Item): Promise<Item | undefined> {
  const { data } = payload;
  const documentId = data.document_id || (await api.findDocumentId(data.extraction_id, timeout()));
  // An event that still has no document id fails its schema. It is then held, where an operator sees it.
  if (documentId && scope !== 'all') {
    const connectionId = await api.findSourceConnectionId(documentId, timeout());
    if (!connectionId || !scope.includes(connectionId)) return undefined;
  }
  return { createdAt, payload: { ...payload, data: { ...data, document_id: documentId } } };
}

interface Options {
  /** The `api` option of `talonic()`. */
  access: TalonicAccess | undefined;
  /** Whether the API key may come from the environment when there is no `access`. */
  readsEnvironment: boolean;
  scope: Scope | undefined;
}

export function talonicCatchUp({ access, readsEnvironment, scope: givenScope }: Options): CatchUp {
  function connect(): TalonicApi {
    if (access || !readsEnvironment) {
      const names = { apiKey: 'The option api.apiKey of talonic()', baseUrl: 'The option api.baseUrl of talonic()' };
      return new TalonicApi(access ?? { apiKey: undefined }, names);
    }
    const { TALONIC_API_KEY: apiKey, TALONIC_URL: baseUrl } = process.env;
    const names = { apiKey: "The service's TALONIC_API_KEY", baseUrl: "The service's TALONIC_URL" };
    return new TalonicApi({ apiKey, baseUrl }, names);
  }

  return {
    event: EVENT,
    idOf(payload) {
      const id = (payload as { data?: { extraction_id?: unknown } } | null)?.data?.extraction_id;
      return typeof id === 'string' && id ? id : undefined;
    },
    async list(cursor) {
      const query = { status: 'complete', order: 'desc', limit: PAGE_SIZE, cursor } as const;
      const { items, nextCursor } = await connect().listExtractions(query, timeout());
      return { items: items.filter(({ status }) => status === 'complete').map(toItem), nextCursor };
    },
    selector(source) {
      let scope = givenScope;
      return async (missing) => {
        const api = connect();
        const known = scope ?? (await findScope(api, source, EVENT, timeout()));
        scope = known;
        const selected: ListedEvent[] = [];
        for (let from = 0; from < missing.length; from += LOOKUPS_AT_ONCE) {
          const some = missing.slice(from, from + LOOKUPS_AT_ONCE) as Item[];
          const found = await Promise.all(some.map((item) => lookUp(api, known, item)));
          selected.push(...found.filter((item) => item !== undefined));
        }
        return selected;
      };
    },
  };
}
