import type { HandlerContext, HandlerOptions } from '../../handlers/define.js';
import { PermanentError } from '../../handlers/errors.js';
import type { EventOf } from '../../sources/event-types.js';
import type { Extraction, TalonicAccess } from '../../sources/talonic/api.js';
import { type Recipe, recipe } from '../recipe.js';
import { apiFor, jobErrorFor } from './access.js';

export type { Extraction };

type Complete = EventOf<'talonic:extraction.complete'>;

export interface FetchExtractionOptions extends HandlerOptions<Complete>, TalonicAccess {
  /** For a Talonic source of another name. */
  source?: string;
  handle(extraction: Extraction, event: Complete, context: HandlerContext): unknown;
}

/** Gets the full result of a Talonic extraction, which its event only names, and gives it to `handle`. */
export function fetchExtraction(settings: FetchExtractionOptions): Recipe<Complete['type'], FetchExtractionOptions> {
  return recipe(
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
