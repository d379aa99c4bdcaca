import type { KeyObject } from 'node:crypto';
import type * as z from 'zod';
import type { Query } from './query.js';
import type { Headers, SignatureScheme } from './signature.js';

/** What a source's functions get beside the payload. */
export interface DeliveryDetails {
  /** The headers that the source lists in its `headers` field, by lower-case name. */
  headers: Headers;
  /** The URL's query, if the signature scheme has `signsUrl`. Otherwise it is empty. */
  query: Query;
  /** The body's bytes, exactly as they were sent. */
  rawBody: Buffer;
}

/**
 * How a delivery's dedupe key and content decide whether it is a duplicate.
 *
 * - `key`: a known key is a duplicate. If the content differs, the delivery is held as a conflict.
 * - `key-and-content`: a known key with other content is a separate event.
 * - `key-or-content`: as `key`, and known content is also a duplicate under any other key.
 */
export type DedupeBy = 'key' | 'key-and-content' | 'key-or-content';

/** An event's place in a group: a set of events that arrives as several deliveries. */
export interface GroupPart {
  /** What sort of group it is, such as `extraction`. An event may be in one group of each kind. */
  kind: string;
  /** The sender's id of the group. */
  id: string;
  /** The event's position in the group. The first may be 0 or 1. */
  index: number;
  /** How many parts the whole group has. */
  total: number;
  /**
   * If two events have the same index, the one with the higher rank is the part. With equal ranks, the newer event is.
   * @default 0
   */
  rank?: number | undefined;
}

/** An HTTP answer in the form that a sender needs. */
export interface SenderAnswer {
  /**
   * The HTTP status.
   * @default 200
   */
  status?: number | undefined;
  /**
   * The answer's text.
   * @default ''
   */
  body?: string | undefined;
  /**
   * The answer's headers.
   * @default { 'content-type': 'text/plain' }
   */
  headers?: Record<string, string> | undefined;
}

/** A request before its signature is checked. Some senders try a URL with such a request when you register it. */
export interface UrlCheck {
  /** The HTTP method, in upper case. */
  method: string;
  /** All of the request's headers, by lower-case name. */
  headers: Headers;
  /** The URL's query. No signature has covered it. */
  query: URLSearchParams;
  /** The current signing key, for a sender that asks for proof that you have it. */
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

/** Zod 4 schemas by event name. */
export type EventSchemas = Record<string, z.ZodType>;

/** One sender account: how to verify its deliveries, and how to read them. See {@link defineSource}. */
export interface Source<Envelope extends z.ZodType = z.ZodType, Events extends EventSchemas = EventSchemas> {
  /**
   * The name of the environment variable that holds the signing key. The same name with `_PREVIOUS` is accepted too.
   */
  secretEnv: string;
  /** A sentence that says where the sender shows the signing key. It is added to the error about a wrong key. */
  keyHelp?: string | undefined;
  /** Where a request's signature is, such as `hexSignature('x-signature')`. */
  signature: SignatureScheme;
  /**
   * The name of an environment variable that holds a token. Unsigned deliveries are then also accepted, at
   * `/webhooks/<source>/<token>`.
   * @default undefined, so every delivery must be signed
   */
  urlTokenEnv?: string | undefined;
  /**
   * If the source accepts no delivery for this many milliseconds, `inbox:source.silent` fires. At least 1000.
   * @default undefined, so silence fires no alert
   */
  quietMs?: number | undefined;
  /**
   * Whether a body may be a URL-encoded form. Its values are strings, and a repeated field is a list.
   * @default false
   */
  forms?: boolean | undefined;
  /**
   * The lower-case names of the headers to store. The source's functions get them, and handlers see them as
   * `event.headers`.
   * @default []
   */
  headers?: readonly string[];
  /**
   * The schema that every payload must fit. A delivery that does not fit is held. Handlers get the payload as it was
   * sent.
   */
  envelope: Envelope;
  /**
   * Further schemas by event name. An event with an unlisted name is accepted, and is checked only against `envelope`.
   */
  events: Events;
  /** Returns the event's name, of 1 to 256 characters. Its type is then `<source>:<name>`. */
  typeOf(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  /**
   * Returns the text, of 1 to 1,024 characters, that is the same for every retry of one event. Take it from what is
   * signed.
   */
  dedupeKey(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  /**
   * Returns the part of a delivery that must be equal for a repeat to be a duplicate, and not a conflict. Leave out the
   * fields that change between retries.
   * @default the body's bytes
   */
  contentOf?(payload: z.input<Envelope>, delivery: DeliveryDetails): unknown;
  /**
   * Returns how the dedupe key and the content combine for this delivery. See {@link DedupeBy}.
   * @default 'key'
   */
  dedupeBy?(payload: z.input<Envelope>, delivery: DeliveryDetails): DedupeBy;
  /**
   * How the `catch-up` command reads the sender's own list of events.
   * @default undefined, so the source cannot be caught up
   */
  catchUp?: CatchUp | undefined;
  /**
   * Returns the ids and file names by which `find` knows the event. Return one array for each document. Put an id that
   * covers several documents outside those arrays: `[runId, [documentId, filename]]`. Values that are neither text nor
   * numbers are ignored.
   * @default no refs
   */
  refs?(payload: z.input<Envelope>, name: string): readonly unknown[];
  /**
   * Returns what the sender itself says of its work, such as a status or the reason for a failure. `find`, `show` and
   * the dashboard show the text beside the event.
   * @default no outcome
   */
  outcomeOf?(payload: z.input<Envelope>, name: string): string | null | undefined;
  /**
   * Returns the event's place in each group that it belongs to. A part with a missing field is ignored.
   * @default no groups
   */
  groups?(payload: z.input<Envelope>, name: string): GroupPart[];
  /**
   * Returns an answer if this signed request, of up to 4 KiB, is a handshake and not an event. Such a request is not
   * stored. This runs before the schemas are checked.
   * @default every signed request is a delivery
   */
  handshake?(payload: unknown, delivery: DeliveryDetails): SenderAnswer | undefined;
  /**
   * Returns an answer if this unsigned request only tries the URL. Its body is not read, and nothing is stored.
   * @default unsigned requests are refused
   */
  urlCheck?(request: UrlCheck): SenderAnswer | undefined;
  /**
   * The answer to every delivery that is stored, held ones included. The status must be a 2xx.
   * @default the inbox's own JSON, such as { "status": "accepted" }
   */
  answer?: SenderAnswer | undefined;
  /**
   * Returns a made-up payload with a fresh dedupe key, for `send` and the test inbox.
   * @default no samples
   */
  sample?(name: string): object | undefined;
  /**
   * Returns a sample's text, for a sender that does not write JSON.
   * @default the payload as JSON
   */
  sampleBody?(payload: z.input<Envelope>): string | undefined;
  /**
   * Returns the headers that go with a sample of this name, apart from the signature.
   * @default no headers
   */
  sampleHeaders?(name: string, body: Buffer): Record<string, string>;
}

/**
 * Describes a sender that has no preset. Export the result from `sources/<name>.ts`, and give the sender the URL
 * `/webhooks/<name>`. This function only adds types, so a plain object works too.
 *
 * @example
 * // sources/scanner.ts
 * export default defineSource({
 *   secretEnv: 'SCANNER_KEY',
 *   signature: hexSignature('x-scanner-signature'),
 *   envelope: z.looseObject({ id: z.string(), type: z.string() }),
 *   events: { scanned: z.looseObject({ pages: z.int() }) },
 *   typeOf: (payload) => payload.type,
 *   dedupeKey: (payload) => payload.id,
 * });
 */
export function defineSource<Envelope extends z.ZodType, Events extends EventSchemas>(
  source: Source<Envelope, Events>,
): Source<Envelope, Events> {
  return source;
}
