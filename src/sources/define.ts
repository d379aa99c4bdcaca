import type { KeyObject } from 'node:crypto';
import type * as z from 'zod';
import type { Query } from './query.js';
import type { Headers, SignatureScheme } from './signature.js';

export interface DeliveryDetails {
  /** Only those that the source lists in `headers`. */
  headers: Headers;
  query: Query;
  rawBody: Buffer;
}

export type DedupeBy = 'key' | 'key-and-content' | 'key-or-content';

/** An event's place in a set that arrives as several deliveries. */
export interface GroupPart {
  kind: string;
  id: string;
  index: number;
  total: number;
  /** Of two events with one index, the higher rank is the part, and then the newer. The default is 0. */
  rank?: number | undefined;
}

/** A reply in the form that a sender needs. */
export interface SenderAnswer {
  /** The default is 200. */
  status?: number | undefined;
  /** The default is none. */
  body?: string | undefined;
  /** The content type is `text/plain`, unless it is here. */
  headers?: Record<string, string> | undefined;
}

/** An unsigned request with which a sender tries the URL. */
export interface UrlCheck {
  method: string;
  headers: Headers;
  query: URLSearchParams;
  /** The current key, for a sender that asks for proof of it. */
  key: KeyObject | undefined;
}

/** An event in a sender's own list. */
export interface ListedEvent {
  /** When the event happened at the sender. */
  createdAt: Date;
  /** The payload of the event to make. It must have `caught_up: true`. */
  payload: object;
}

/** How `catch-up` finds the events that never came. */
export interface CatchUp {
  /** The name of the events that catch-up makes. */
  event: string;
  /** The id that such an event shares with the sender's own list. */
  idOf(payload: unknown): string | undefined;
  /** One page of the sender's list, newest first. */
  list(cursor: string | undefined): Promise<{ items: ListedEvent[]; nextCursor: string | undefined }>;
  /**
   * Returns a function for one step of a catch-up. That function gets the events of a page that never came, and returns
   * those that the sender would have sent to this source. It may add fields to them. By default all are made.
   */
  selector?(source: string): (missing: ListedEvent[]) => Promise<ListedEvent[]>;
}

export type EventSchemas = Record<string, z.ZodType>;

export interface Source<Envelope extends z.ZodType = z.ZodType, Events extends EventSchemas = EventSchemas> {
  /** The environment variable that holds the signing key. */
  secretEnv: string;
  /** Where the sender shows the key, for the error about a wrong one. */
  keyHelp?: string | undefined;
  signature: SignatureScheme;
  /** A variable whose token lets unsigned deliveries in at `/webhooks/<source>/<token>`, beside the signed ones. */
  urlTokenEnv?: string | undefined;
  /** The longest that it may go without a delivery before an alert fires. */
  quietMs?: number | undefined;
  /** Whether a body may be a URL-encoded form. */
  forms?: boolean | undefined;
  /** Headers, in lower case, that the source's functions and its handlers read. */
  headers?: readonly string[];
  /** What every payload must look like. */
  envelope: Envelope;
  /** Further checks by event name. A name that is not listed gets the envelope's check alone. */
  events: Events;
  /** The event's name, without the source's prefix. */
  typeOf(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  dedupeKey(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  /** What a repeat of the dedupe key must match to be a duplicate, and not a conflict. The default is the bytes. */
  contentOf?(payload: z.input<Envelope>, delivery: DeliveryDetails): unknown;
  dedupeBy?(payload: z.input<Envelope>, delivery: DeliveryDetails): DedupeBy;
  catchUp?: CatchUp | undefined;
  /**
   * What the event is about, for `find`. An inner list has one document's ids and file names. Beside those, a bare id is
   * one that documents share, such as a run's. What is not text or a number is dropped.
   */
  refs?(payload: z.input<Envelope>, name: string): readonly unknown[];
  groups?(payload: z.input<Envelope>, name: string): GroupPart[];
  /** The reply to a signed request that is no event, and is not stored. It comes before the schemas' checks. */
  handshake?(payload: unknown, delivery: DeliveryDetails): SenderAnswer | undefined;
  /** The reply to a request that only tries the URL. Its body is not read, and nothing is stored. */
  urlCheck?(request: UrlCheck): SenderAnswer | undefined;
  /** The reply to every delivery that is kept, in place of the inbox's JSON. */
  answer?: SenderAnswer | undefined;
  /** A made-up payload with a fresh dedupe key, for `send` and for tests. */
  sample?(name: string): object | undefined;
  /** A sample's text, where the sender would not write JSON. */
  sampleBody?(payload: z.input<Envelope>): string | undefined;
  /** The headers that go with an event of this name, beside the signature, for `send` and for tests. */
  sampleHeaders?(name: string, body: Buffer): Record<string, string>;
}

/** Adds types only: a plain object works too. */
export function defineSource<Envelope extends z.ZodType, Events extends EventSchemas>(
  source: Source<Envelope, Events>,
): Source<Envelope, Events> {
  return source;
}
