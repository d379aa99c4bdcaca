import { hash } from 'node:crypto';
import * as z from 'zod';
import { refuseUnknownOptions } from '../../runtime/unknown-options.js';
import { UserError } from '../../runtime/user-error.js';
import { type DeliveryDetails, defineSource, type EventSchemas } from '../define.js';
import { isSchema } from '../issue-limit.js';
import { checkSourceOptions, type NoEvents, type OwnFieldOptions, withOwnFields } from '../own-fields.js';
import { hexSignature, type SignatureScheme } from '../signature.js';
import { hashOfValue } from '../value-hash.js';
import type { TalonicAccess } from './api.js';
import { talonicCatchUp } from './catch-up.js';
import { anyRecord, envelope, events, runCompleted } from './events.js';
import { talonicSample } from './samples.js';

type Payload = z.input<typeof envelope>;

/** The options of {@link talonic}. */
export interface TalonicOptions<Row extends z.ZodType = z.ZodType, Own extends EventSchemas = EventSchemas>
  extends OwnFieldOptions<typeof envelope, Own> {
  /**
   * The name of the environment variable that holds the webhook configuration's secret.
   * @default 'TALONIC_WEBHOOK_SECRET'
   */
  secretEnv?: string;
  /**
   * The name of the environment variable that holds a token for unsigned deliveries, such as those to a request's own
   * `webhook_url`.
   * @default 'TALONIC_URL_TOKEN', or none if you give another `secretEnv`
   */
  urlTokenEnv?: string;
  /**
   * If the source accepts no delivery for this many milliseconds, `inbox:source.silent` fires. At least 1000.
   * @default undefined, so silence fires no alert
   */
  quietMs?: number;
  /**
   * A zod schema that checks and types `records[].data` of `run.completed`. If one row does not fit, the whole run is
   * held. Talonic sends null for a value that waits for review, so allow null.
   * @default any object
   */
  record?: Row;
  /**
   * How `catch-up` reaches Talonic's API.
   * @default the variables TALONIC_API_KEY and TALONIC_URL, or none if you give another `secretEnv`
   */
  api?: TalonicAccess;
  /**
   * The Talonic source connections whose extractions `catch-up` makes events for, or `'all'` for the whole workspace.
   * @default those of the webhook configurations that send to this source
   */
  sourceConnectionIds?: readonly string[] | 'all';
  /**
   * Your own rule for the dedupe key. Return nothing to use the built-in rules.
   * @default `delivery_id`, or `data.idempotency_key` for `app.action.execute`
   */
  dedupeKey?(payload: Payload): string | undefined;
}

const ownHeader = hexSignature('x-talonic-signature');
const otherHeader = hexSignature('x-signature');

const signature: SignatureScheme = {
  read(headers) {
    const value = headers['x-talonic-signature'];
    if (value === undefined && headers['x-signature']) return otherHeader.read(headers);
    if (!value || !/^(t|v1)=/.test(value)) return ownHeader.read(headers);
    return {
      problem: 'scheme',
      message:
        'This "t=…,v1=…" signature is from a Talonic delivery destination, which is another system. ' +
        'Register this URL as a webhook configuration with a secret instead.',
    };
  },
  write: ownHeader.write,
};

function builtInKey({ event, delivery_id, data }: Payload, { rawBody }: DeliveryDetails): string | undefined {
  const key = event === 'app.action.execute' ? data.idempotency_key : undefined;
  if (key == null || key === '') return delivery_id ?? hash('sha256', rawBody);
  // A key of any other type, such as an object, could make two payments look like one. So that delivery is held.
  return typeof key === 'string' || Number.isSafeInteger(key) ? `action:${key}` : undefined;
}

/**
 * Talonic sends a result once to each target, under a new `delivery_id` each time. A result has an id of its own, so
 * equal `data` means the same result. Other types have no such id, and two real events of theirs can have equal `data`.
 */
function isResult({ event, data }: Payload): boolean {
  return Boolean(event === 'extraction.complete' ? data.extraction_id : event === 'run.completed' && data.run_id);
}

function refs({ data, delivery_id }: Payload): unknown[] {
  const error = data.error as { document_ids?: unknown } | null | undefined;
  const rows = Array.isArray(data.records) ? data.records : [];
  const failed = [data.document_ids, error?.document_ids].flat();
  const documents = [
    [data.document_id, data.extraction_id, data.filename],
    ...failed.map((id) => [id]),
    ...rows.map((row) => [row?.document_id, row?.filename]),
  ];
  const shared = [data.pipeline_id, ...new Set(rows.map((row) => row?.batch_id))];
  if (!data.pipeline_id || documents.some((names) => names.some(Boolean)))
    return [...documents, data.run_id, ...shared];
  // Runs reuse a pipeline's id. A list with no inner array would name one thing, and so join all of the pipeline's runs.
  return [[data.run_id ?? delivery_id], ...shared];
}

function outcomeOf({ data }: Payload): string {
  const { code, error_code, step, message } = Object(data.error);
  const told = [data.status, step, code ?? error_code, message ?? data.error, data.reason];
  return told.filter((each) => each && typeof each === 'string').join(': ');
}

const scopeRule = z.union([z.literal('all'), z.array(z.string().min(1)).min(1)]).optional();

const SECRET_ENV = 'TALONIC_WEBHOOK_SECRET';

/**
 * The source for Talonic, a service that extracts data from documents. Talonic signs each body with an HMAC-SHA256 in
 * `x-talonic-signature`.
 *
 * A source named `talonic` is built in, at `/webhooks/talonic`. Call this function only to change that source, or to
 * add a second account.
 *
 * @example
 * // sources/talonic.ts
 * export default talonic({ record: z.object({ total_amount: z.number().nullable() }) });
 */
export function talonic<Row extends z.ZodType = typeof anyRecord, Own extends EventSchemas = NoEvents>(
  options: TalonicOptions<Row, Own> = {},
) {
  checkSourceOptions('talonic()', SECRET_ENV, options, [
    'urlTokenEnv',
    'record',
    'api',
    'sourceConnectionIds',
    'dedupeKey',
  ]);
  const {
    secretEnv = SECRET_ENV,
    // The main account's token must not be accepted for a second account.
    urlTokenEnv = secretEnv === SECRET_ENV ? 'TALONIC_URL_TOKEN' : undefined,
    quietMs,
    record = anyRecord as z.ZodType as Row,
    api,
    sourceConnectionIds,
    dedupeKey,
  } = options;
  if (api !== undefined) refuseUnknownOptions('talonic({ api })', api, ['apiKey', 'baseUrl']);
  if (!isSchema(record))
    throw new UserError(
      'talonic({ record }) must be a zod 4 schema, such as z.object({ total_amount: z.number().nullable() }).',
    );
  if (!z.validate(scopeRule, sourceConnectionIds))
    throw new UserError(
      "talonic({ sourceConnectionIds }) must be a list of Talonic's source connection ids, or 'all'.",
    );
  const builtIn = defineSource({
    secretEnv,
    urlTokenEnv,
    quietMs,
    signature,
    envelope,
    events: { ...events, 'run.completed': runCompleted(record) },
    typeOf: (payload) => payload.event,
    dedupeKey: (payload, delivery) => dedupeKey?.(payload) ?? builtInKey(payload, delivery),
    contentOf: (payload) => (isResult(payload) ? [payload.event, hashOfValue(payload.data)] : undefined),
    dedupeBy: (payload) => (isResult(payload) ? 'key-or-content' : 'key'),
    catchUp: talonicCatchUp({ access: api, readsEnvironment: secretEnv === SECRET_ENV, scope: sourceConnectionIds }),
    refs,
    outcomeOf,
    sample: talonicSample,
  });
  return withOwnFields(builtIn, options);
}
