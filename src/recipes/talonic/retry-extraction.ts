import * as z from 'zod';
import { DEFAULT_MAX_ATTEMPTS } from '../../handlers/check.js';
import type { HandlerContext, HandlerOptions } from '../../handlers/define.js';
import { isPermanent, PermanentError, RetryLater } from '../../handlers/errors.js';
import { tidy } from '../../runtime/pasted-text.js';
import { UserError } from '../../runtime/user-error.js';
import type { EventOf } from '../../sources/event-types.js';
import type { TalonicAccess } from '../../sources/talonic/api.js';
import { TalonicError } from '../../sources/talonic/api-error.js';
import { type Recipe, recipe, withCode } from '../recipe.js';
import { apiFor, isTurnedAway, jobErrorFor } from './access.js';
import { schemaText } from './schema.js';
import { Tries } from './tries.js';

type Failed = EventOf<'talonic:extraction.failed'>;

/** The options of {@link retryExtraction}. It also takes a handler's fields, such as `concurrency`. */
export interface RetryExtractionOptions extends HandlerOptions<Failed>, TalonicAccess {
  /**
   * The fields to extract, in any form that Talonic takes. Give either this or `schemaId`. A JSON Schema without
   * `required` is sent with all of its properties in that list.
   */
  schema?: object | string | undefined;
  /** The id of a schema that is saved at Talonic. Give either this or `schema`. */
  schemaId?: string | undefined;
  /**
   * The values of `error.code` that are worth another try.
   * @default ['LLM_RATE_LIMITED', 'LLM_TIMEOUT', 'LLM_UNAVAILABLE', 'EXTRACTION_TIMEOUT', 'INTERNAL_ERROR']
   */
  codes?: readonly string[];
  /**
   * The most extractions that this recipe ever pays for, for one document. From 1 to 100.
   * @default 2
   */
  maxTries?: number;
  /**
   * The name of the Talonic source, for a second account.
   * @default 'talonic'
   */
  source?: string;
  /** Gets the result when Talonic answers with it at once, and not with a queued job. By default nothing is done with it. */
  handle?(result: Record<string, unknown>, event: Failed, context: HandlerContext): unknown;
  /**
   * Runs when the document gets no further try: its error code is not in `codes`, its tries are used up, or a try failed
   * permanently. The job is then done. Without `giveUp`, the first case is logged, and in the others the job is dead.
   */
  giveUp?(event: Failed, context: HandlerContext): unknown;
}

const TEMPORARY_FAILURES = [
  'LLM_RATE_LIMITED',
  'LLM_TIMEOUT',
  'LLM_UNAVAILABLE',
  'EXTRACTION_TIMEOUT',
  'INTERNAL_ERROR',
];
const IN_PROGRESS_WAIT_MS = 60_000;

function check({ schema, schemaId, codes = TEMPORARY_FAILURES, maxTries = 2, ...options }: RetryExtractionOptions) {
  const api = apiFor('retryExtraction', options);
  const text = schemaText(schema);
  const id = tidy(schemaId);
  if (Boolean(text) === Boolean(id)) {
    throw new UserError(
      'retryExtraction needs one of "schema" and "schemaId". With neither, Talonic guesses the fields.',
    );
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
    maxAttempts: options.maxAttempts ?? DEFAULT_MAX_ATTEMPTS,
    schema: id ? { schema_id: id } : { schema: text as string },
    isWorthATry: (code: string | null | undefined) => worthATry.has(code?.toUpperCase() ?? ''),
  };
}

type Checked = ReturnType<typeof check>;

const noTriesLeft = (maxTries: number, cause?: Error) =>
  withCode(new PermanentError(`The document has had its tries: maxTries is ${maxTries}.`, { cause }), 'NO_TRIES_LEFT');

/** Makes the paid call, and records its outcome on the try. Throws a `PermanentError` if no further try will follow. */
async function extract(checked: Checked, event: Failed, context: HandlerContext) {
  const { api, schema, maxTries, maxAttempts, isWorthATry } = checked;
  const documentId = event.payload.data.document_id;
  if (!documentId) {
    throw withCode(new PermanentError('The event has no document_id, so nothing can be tried again.'), 'NO_DOCUMENT');
  }
  const tries = new Tries(context, event.source, documentId);
  if (await tries.wasAccepted()) return undefined;
  const key = await tries.take(maxTries);
  if (!key) throw noTriesLeft(maxTries);

  const failTry = async (error: Error): Promise<never> => {
    await tries.markFailed(key);
    if (isPermanent(error)) throw error;
    if (await tries.areUsedUp(maxTries)) throw noTriesLeft(maxTries, error);
    const isLastAttempt = context.attempt >= maxAttempts && !(error instanceof RetryLater);
    throw isLastAttempt
      ? new PermanentError('The try failed, and the job has no attempts left.', { cause: error })
      : error;
  };

  const result = await api.extract({ documentId, schema, idempotencyKey: key }, context.signal).catch(async (error) => {
    if (!(error instanceof TalonicError)) throw error;
    if (error.status === 409) {
      throw new RetryLater({ delayMs: IN_PROGRESS_WAIT_MS, message: 'Talonic is still working on this try.' });
    }
    const jobError = jobErrorFor(error, context.log) as Error;
    if (isWorthATry(error.code)) return failTry(jobError);
    if (isTurnedAway(error)) await tries.giveBack(key);
    else if (!error.retryable) return failTry(jobError);
    // After any other failure the extraction may be running, so the next attempt sends the same key.
    throw jobError;
  });
  if (result?.status === 'failed') return failTry(new Error('The extraction failed again.'));
  await tries.markAccepted(key);
  return result;
}

/** An error code goes to the log only if it cannot be a payload's free text. */
const loggable = (code: string | null | undefined) => (/^\w{1,64}$/.test(code ?? '') ? code : undefined);

/**
 * A handler of `talonic:extraction.failed` that has Talonic extract the document again, if the failure may be temporary.
 * Each try costs credits, and `maxTries` holds through crashes, replays and repeated failures.
 *
 * @example
 * // handlers/retry-extractions.ts
 * export default retryExtraction({
 *   apiKey: process.env.TALONIC_API_KEY,
 *   schema: { vendor_name: 'string', total_amount: 'number' },
 *   handle: (result, _event, { emit }) => emit('app:extraction.recovered', result),
 * });
 */
export function retryExtraction(settings: RetryExtractionOptions): Recipe<Failed['type'], RetryExtractionOptions> {
  const takes = ['apiKey', 'baseUrl', 'schema', 'schemaId', 'codes', 'maxTries', 'source', 'handle', 'giveUp'] as const;
  return recipe({ name: 'retryExtraction', takes }, settings, check, (given, checked) => {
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
      async handle(event, context) {
        const code = event.payload.data.error?.code;
        if (!checked().isWorthATry(code)) {
          context.log.warn({ code: loggable(code) }, 'not extracted again, since its error code is not among "codes"');
          return giveUp?.(event, context);
        }
        const result = await extract(checked(), event, context).catch(async (error) => {
          if (!giveUp || !isPermanent(error)) throw error;
          context.log.warn({ code: loggable((error as { code?: string }).code) }, 'gave up on extracting again');
          await giveUp(event, context);
        });
        if (result) await handle?.(result, event, context);
      },
    };
  });
}
