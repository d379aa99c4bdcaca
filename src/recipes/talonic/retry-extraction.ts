import * as z from 'zod';
import type { HandlerContext, HandlerOptions } from '../../handlers/define.js';
import { PermanentError, RetryLater } from '../../handlers/errors.js';
import { tidy } from '../../runtime/pasted-text.js';
import { UserError } from '../../runtime/user-error.js';
import type { EventOf } from '../../sources/event-types.js';
import type { TalonicAccess } from '../../sources/talonic/api.js';
import { TalonicError } from '../../sources/talonic/api-error.js';
import { type Recipe, recipe, withCode } from '../recipe.js';
import { apiFor, isTurnedAway, jobErrorFor } from './access.js';
import { createTriesTable, Tries } from './tries.js';

type Failed = EventOf<'talonic:extraction.failed'>;

export interface RetryExtractionOptions extends HandlerOptions<Failed>, TalonicAccess {
  /** The fields to extract, as Talonic takes them. Give this or `schemaId`. */
  schema?: object | string | undefined;
  /** A schema that is saved at Talonic. */
  schemaId?: string | undefined;
  /** The error codes that are worth another try. */
  codes?: readonly string[];
  /** The most extractions that one document is ever charged for. */
  maxTries?: number;
  /** For a Talonic source of another name. */
  source?: string;
  /** Gets the result when Talonic answers with it at once. */
  handle?(result: Record<string, unknown>, event: Failed, context: HandlerContext): unknown;
  /** Runs for a failure that gets no further try. Without it, a job whose document has had its tries is dead. */
  giveUp?(event: Failed, context: HandlerContext): unknown;
}

const PASSING_FAILURES = ['LLM_RATE_LIMITED', 'LLM_TIMEOUT', 'LLM_UNAVAILABLE', 'EXTRACTION_TIMEOUT', 'INTERNAL_ERROR'];
const IN_FLIGHT_WAIT_MS = 60_000;

function check({ schema, schemaId, codes = PASSING_FAILURES, maxTries = 2, ...access }: RetryExtractionOptions) {
  const api = apiFor('retryExtraction', access);
  const text = typeof schema === 'string' ? tidy(schema) : schema && JSON.stringify(schema);
  const id = tidy(schemaId);
  if (Boolean(text) === Boolean(id)) {
    throw new UserError(
      'retryExtraction needs one of "schema" and "schemaId". With neither, Talonic guesses the fields.',
    );
  }
  if (schema instanceof z.ZodType) {
    throw new UserError('The schema of retryExtraction must be JSON. Pass z.toJSONSchema(schema).');
  }
  if (!z.validate(z.int().min(1).max(100), maxTries)) {
    throw new UserError('The maxTries of retryExtraction must be a whole number from 1 to 100.');
  }
  if (!z.validate(z.array(z.string()), codes)) {
    throw new UserError("The codes of retryExtraction must be a list, such as ['LLM_TIMEOUT'].");
  }
  const worthATry = new Set(codes.map((code) => code.toUpperCase()));
  return {
    api,
    maxTries,
    schema: id ? { schema_id: id } : { schema: text as string },
    isWorthATry: (code: string | null | undefined) => worthATry.has(code?.toUpperCase() ?? ''),
  };
}

type Checked = ReturnType<typeof check>;

/** Makes the paid call, and leaves the try as its outcome requires. */
async function extract(checked: Checked, tries: Tries, documentId: string, key: string, context: HandlerContext) {
  const { api, schema, isWorthATry } = checked;
  const result = await api.extract({ documentId, schema, idempotencyKey: key }, context.signal).catch(async (error) => {
    if (!(error instanceof TalonicError)) throw error;
    if (error.status === 409) {
      throw new RetryLater({ delayMs: IN_FLIGHT_WAIT_MS, message: 'Talonic is still working on this try.' });
    }
    if (isWorthATry(error.code)) await tries.markFailed(key);
    else if (isTurnedAway(error)) await tries.giveBack(key);
    else if (!error.retryable) await tries.markFailed(key);
    // After any other failure the extraction may be running, so the next attempt sends the same key.
    throw jobErrorFor(error, context.log);
  });
  if (result?.status === 'failed') {
    await tries.markFailed(key);
    throw new Error('The extraction failed again.');
  }
  await tries.markAccepted(key);
  return result;
}

/** Has Talonic extract a document again after a failure that may pass, a bounded number of times. */
export function retryExtraction(settings: RetryExtractionOptions): Recipe<Failed['type'], RetryExtractionOptions> {
  return recipe(settings, check, (given, checked) => {
    const {
      apiKey,
      baseUrl,
      schema,
      schemaId,
      codes,
      maxTries,
      source = 'talonic',
      handle,
      giveUp,
      ...options
    } = given;
    return {
      ...options,
      on: `${source}:extraction.failed` as Failed['type'],
      async setup(context) {
        await createTriesTable(context.db);
        await options.setup?.(context);
      },
      async handle(event, context) {
        const { document_id: documentId, error } = event.payload.data;
        if (!checked().isWorthATry(error?.code)) {
          const code = /^\w{1,64}$/.test(error?.code ?? '') ? error?.code : undefined;
          context.log.warn({ code }, 'not extracted again, since its error code is not among "codes"');
          return giveUp?.(event, context);
        }
        const stop = (code: string, why: string) =>
          giveUp ? giveUp(event, context) : Promise.reject(withCode(new PermanentError(why), code));
        if (!documentId) return stop('NO_DOCUMENT', 'The event has no document_id, so nothing can be tried again.');
        const tries = new Tries(context, event.source, documentId);
        if (await tries.wasAccepted()) return;
        const key = await tries.take(checked().maxTries);
        if (!key) return stop('NO_TRIES_LEFT', `The document has had its tries: maxTries is ${checked().maxTries}.`);
        const result = await extract(checked(), tries, documentId, key, context);
        if (result) await handle?.(result, event, context);
      },
    };
  });
}
