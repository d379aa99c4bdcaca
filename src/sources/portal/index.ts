import * as z from 'zod';
import { defineSource, type GroupPart } from '../define.js';
import { hexSignature } from '../signature.js';
import { portalSample } from './samples.js';

const text = z.string().nullish();
const count = z.int().min(0).nullish();

const envelope = z.looseObject({
  _id: z.string(),
  eventId: z.string().min(1),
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
  // The URL is what makes a payload this type, unless a user's `typeOf` says otherwise: so it is not demanded again.
  generation: document.extend({ downloadUrl: text }) as z.ZodType<Generation, Generation>,
  batch_extraction: envelope,
  propertyExtraction: document,
};

type Payload = z.input<typeof envelope>;

export type PortalEventName = keyof typeof events;

export interface PortalOptions {
  secretEnv?: string;
  /** The longest that it may go without a delivery before an alert fires. */
  quietMs?: number;
  /** Your own rule for the event's name, such as `classification`. Return nothing to leave it to the built-in rules. */
  typeOf?(payload: Payload): PortalEventName | (string & {}) | undefined;
}

function builtInTypeOf(payload: Payload): string {
  if (payload.webhookType) return payload.webhookType;
  if (payload.downloadUrl != null) return 'generation';
  if (payload.classificationGroupId != null && payload.extractionGroupId == null) return 'classification';
  return 'extraction';
}

/** A group's own type comes first, then another document, and last what only adds to one, such as a property. */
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

export function portal({ secretEnv = 'WEBHOOK_PRIVATE_KEY', quietMs, typeOf }: PortalOptions = {}) {
  const signature = hexSignature('x-signature');
  return defineSource({
    secretEnv,
    quietMs,
    signature: { read: signature.read, write: (hmac) => ({ 'x-signature': hmac().toString('hex') }) },
    envelope,
    events,
    typeOf: (payload) => typeOf?.(payload) ?? builtInTypeOf(payload),
    dedupeKey: (payload) => payload.eventId,
    refs: (payload) => [[payload._id], payload.extractionGroupId, payload.classificationGroupId],
    groups,
    sample: portalSample,
  });
}
