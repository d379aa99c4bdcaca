import * as z from 'zod';
import { defineSource, type EventSchemas, type GroupPart } from '../define.js';
import { fileNamesIn } from '../file-names.js';
import { checkSourceOptions, type NoEvents, type OwnFieldOptions, withOwnFields } from '../own-fields.js';
import { hexSignature } from '../signature.js';
import { portalSample } from './samples.js';

const text = z.string().nullish();
const count = z.int().min(0).nullish();

const envelope = z.looseObject({
  /** The portal's own id for what was processed. `find` knows the event by it. */
  _id: z.string(),
  /** The same for every retry of a delivery. It is the dedupe key. */
  eventId: z.string().min(1),
  /** The portal does not publish the possible values. */
  status: z.string(),
  metadata: z.unknown().optional(),
  webhookType: text,
});

const document = envelope.extend({
  extractionGroupId: text,
  extractionGroupIndex: count,
  extractionGroupTotal: count,
  classificationGroupId: text,
  classificationGroupIndex: count,
  classificationGroupTotal: count,
});

type Generation = z.input<typeof document> & { downloadUrl: string };

const events = {
  extraction: document,
  classification: document,
  // The built-in rules give this name only to a payload with a URL. A user's `typeOf` may give it to others, so the schema
  // does not demand the URL.
  generation: document.extend({ downloadUrl: text }) as z.ZodType<Generation, Generation>,
  batch_extraction: envelope,
  propertyExtraction: document,
};

type Payload = z.input<typeof envelope>;

/** The names of the portal's events. */
export type PortalEventName = keyof typeof events;

/** The options of {@link portal}. */
export interface PortalOptions<Own extends EventSchemas = EventSchemas> extends OwnFieldOptions<typeof envelope, Own> {
  /**
   * The name of the environment variable that holds the signing key, which starts with `whk_`.
   * @default 'WEBHOOK_PRIVATE_KEY'
   */
  secretEnv?: string;
  /**
   * If the source accepts no delivery for this many milliseconds, `inbox:source.silent` fires. At least 1000.
   * @default undefined, so silence fires no alert
   */
  quietMs?: number;
  /**
   * Your own rule for the event's name, such as `classification`. Return nothing to use the built-in rules.
   * @default the built-in rules, which read `webhookType`, `downloadUrl` and `classificationGroupId`
   */
  typeOf?(payload: Payload): PortalEventName | (string & {}) | undefined;
}

function builtInTypeOf(payload: Payload): string {
  if (payload.webhookType) return payload.webhookType;
  if (payload.downloadUrl != null) return 'generation';
  if (payload.classificationGroupId != null && payload.extractionGroupId == null) return 'classification';
  return 'extraction';
}

/**
 * Several events can claim one place in a group. The event of the group's own kind wins, then another whole document,
 * and last an event that only adds to a document, such as a property.
 */
function rankIn(kind: string, name: string): number {
  if (name === kind) return 0;
  return name === 'extraction' || name === 'classification' ? -1 : -2;
}

function groups(payload: Payload, name: string): GroupPart[] {
  if (name === 'batch_extraction' || (payload.extractionGroupId ?? payload.classificationGroupId) == null) return [];
  // Intake drops a part whose fields are absent.
  return ['extraction', 'classification'].map((kind) => ({
    kind,
    id: payload[`${kind}GroupId`],
    index: payload[`${kind}GroupIndex`],
    total: payload[`${kind}GroupTotal`],
    rank: rankIn(kind, name),
  })) as GroupPart[];
}

const SECRET_ENV = 'WEBHOOK_PRIVATE_KEY';

/**
 * The source for the portal, a platform that extracts, classifies and generates documents. The portal signs each body
 * with a hex HMAC-SHA256 in `x-signature`.
 *
 * A source named `portal` is built in, at `/webhooks/portal`. Call this function only to change that source, or to add
 * a second account.
 *
 * @example
 * // sources/portal-eu.ts, which receives at /webhooks/portal-eu
 * export default portal({ secretEnv: 'PORTAL_EU_KEY' });
 */
export function portal<Own extends EventSchemas = NoEvents>(options: PortalOptions<Own> = {}) {
  checkSourceOptions('portal()', SECRET_ENV, options, ['typeOf']);
  const { secretEnv = SECRET_ENV, quietMs, typeOf } = options;
  const signature = hexSignature('x-signature');
  const builtIn = defineSource({
    secretEnv,
    quietMs,
    signature: { read: signature.read, write: (hmac) => ({ 'x-signature': hmac().toString('hex') }) },
    envelope,
    events,
    typeOf: (payload) => typeOf?.(payload) ?? builtInTypeOf(payload),
    dedupeKey: (payload) => payload.eventId,
    refs: (payload) => [
      [payload._id, ...fileNamesIn(payload.metadata)],
      payload.extractionGroupId,
      payload.classificationGroupId,
    ],
    outcomeOf: (payload) => payload.status,
    groups,
    sample: portalSample,
  });
  return withOwnFields(builtIn, options);
}
