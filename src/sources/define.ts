import type * as z from 'zod';
import type { Headers, SignatureScheme } from './signature.js';

export interface DeliveryDetails {
  /** Only those that the source lists in `headers`. */
  headers: Headers;
  rawBody: Buffer;
}

/** An event's place in a set that arrives as several deliveries. */
export interface GroupPart {
  kind: string;
  id: string;
  index: number;
  total: number;
}

export type EventSchemas = Record<string, z.ZodType>;

export interface Source<Envelope extends z.ZodType = z.ZodType, Events extends EventSchemas = EventSchemas> {
  /** The environment variable that holds the signing key. */
  secretEnv: string;
  signature: SignatureScheme;
  /** Headers, in lower case, that `typeOf` and `dedupeKey` read. */
  headers?: readonly string[];
  /** What every payload must look like. */
  envelope: Envelope;
  /** Further checks by event name. A name that is not listed gets the envelope's check alone. */
  events: Events;
  /** The event's name, without the source's prefix. */
  typeOf(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  dedupeKey(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  groups?(payload: z.input<Envelope>, name: string): GroupPart[];
  /** A made-up payload with a fresh dedupe key, for `send` and for tests. */
  sample?(name: string): object | undefined;
}

/** Adds types only: a plain object works too. */
export function defineSource<Envelope extends z.ZodType, Events extends EventSchemas>(
  source: Source<Envelope, Events>,
): Source<Envelope, Events> {
  return source;
}
