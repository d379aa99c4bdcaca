import type { HandlerContext, HandlerOptions } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import type { EventOf } from '../../sources/event-types.js';
import type { Extraction, TalonicAccess } from '../../sources/talonic/api.js';
import { type Recipe, recipe } from '../recipe.js';
import { apiFor, jobErrorFor } from './access.js';

export type { Extraction };

type Complete = EventOf<'talonic:extraction.complete'>;

/** The options of {@link fetchExtraction}. It also takes a handler's fields, such as `concurrency`. */
export interface FetchExtractionOptions extends HandlerOptions<Complete>, TalonicAccess {
  /**
   * The name of the Talonic source, for a second account.
   * @default 'talonic'
   */
  source?: string;
  /** Gets the full result. As in any handler, returning completes the job, and throwing retries it. */
  handle(extraction: Extraction, event: Complete, context: HandlerContext): unknown;
}

/**
 * A handler of `talonic:extraction.complete`, whose payload has only the id of a result. It gets the result from
 * Talonic's API, and gives it to your `handle`.
 *
 * @example
 * // handlers/fetch-results.ts
 * export default fetchExtraction({
 *   apiKey: process.env.TALONIC_API_KEY,
 *   handle: (extraction, _event, { db }) =>
 *     db.query('insert into results values ($1, $2) on conflict do nothing', [extraction.id, extraction.data]),
 * });
 */
export function fetchExtraction(settings: FetchExtractionOptions): Recipe<Complete['type'], FetchExtractionOptions> {
  return recipe(
    { name: 'fetchExtraction', takes: ['apiKey', 'baseUrl', 'source', 'handle'] },
    settings,
    (access) => apiFor('fetchExtraction', access),
    ({ apiKey, baseUrl, source = 'talonic', handle, ...options }, api) => ({
      ...options,
      on: `${source}:extraction.complete` as Complete['type'],
      async handle(event, context) {
        const { status, extraction } = await api()
          .getExtraction(event.payload.data.extraction_id, context.signal)
          .catch((error) => Promise.reject(jobErrorFor(error, context.log)));
        if (status === 'failed') throw new PermanentError('Talonic says that this extraction failed.');
        if (!extraction) throw new Error(`The extraction is still "${status}".`);
        await handle(extraction, event, context);
      },
    }),
  );
}
