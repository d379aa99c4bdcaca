import { UserError } from '../../runtime/user-error.js';
import type { CatchUp } from '../define.js';
import { type ListedExtraction, type TalonicAccess, TalonicApi } from './api.js';

const EVENT = 'extraction.complete';
const PAGE_SIZE = 100;
const TIMEOUT_MS = 30_000;

function toItem({ id, document_id, document_filename, confidence_overall, created_at }: ListedExtraction) {
  // A time with no zone would be read in the server's.
  const createdAt = new Date(created_at.replace(/[T ][\d:.]+$/, '$&Z'));
  if (Number.isNaN(createdAt.getTime())) throw new UserError(`Talonic's list has a "created_at" that is no time.`);
  const data = { document_id, extraction_id: id, filename: document_filename, confidence_overall };
  const timestamp = createdAt.toISOString();
  return { createdAt, payload: { event: EVENT, delivery_id: `caught-up:${id}`, timestamp, caught_up: true, data } };
}

/** `access` is the source's `api` option. Without it, the key is read from the environment if `readsEnvironment`. */
export function talonicCatchUp(access: TalonicAccess | undefined, readsEnvironment: boolean): CatchUp {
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
      const { items, nextCursor } = await connect().listExtractions(query, AbortSignal.timeout(TIMEOUT_MS));
      return { items: items.filter(({ status }) => status === 'complete').map(toItem), nextCursor };
    },
  };
}
