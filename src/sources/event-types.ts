import type * as z from 'zod';
import type { Source } from './define.js';
import type { portal } from './portal/index.js';
import type { talonic } from './talonic/index.js';

/** Add your own source here, by declaration merging, and handlers get its payload types. */
export interface Sources {
  portal: ReturnType<typeof portal>;
  talonic: ReturnType<typeof talonic>;
}

/** Add the events that you emit here, by name without `app:`, and both ends get their payload types. */
// biome-ignore lint/suspicious/noEmptyInterface: Users fill it by declaration merging.
export interface AppEvents {}

/** The payload of the type `app:<name>`. */
export type AppPayload<Type extends string> = Type extends `app:${infer Name extends keyof AppEvents & string}`
  ? AppEvents[Name]
  : unknown;

/** The listed names come first in an editor's suggestions. */
export type AppType = AppEvent['type'] | (`app:${string}` & {});

export interface InboxEvent<Type extends string = string, Payload = unknown> {
  /** Opaque. */
  id: string;
  type: Type;
  source: string;
  dedupeKey: string;
  receivedAt: Date;
  /** The whole parsed body. It is this attempt's own copy. */
  payload: Payload;
  rawBody: Buffer;
  /** Those that its source lists, in lower case. */
  headers: Readonly<Record<string, string | undefined>>;
  /** For an event that a job emitted: the id of that job's event. */
  parentId?: string | undefined;
}

export interface GroupPayload {
  source: string;
  kind: string;
  groupId: string;
  total: number;
  received: number;
}

interface InboxPayloads {
  'inbox:group.complete': GroupPayload;
  'inbox:group.changed': GroupPayload;
  'inbox:group.incomplete': GroupPayload & { missing: number[] };
  'inbox:job.dead': { handler: string; eventId: string; eventType: string; attempts: number; errorName: string };
  'inbox:delivery.held': { source: string; heldId: string; reason: 'invalid' | 'conflict' };
  'inbox:source.rejecting': {
    source: string;
    reason: string;
    count: number;
    lastAcceptedAt: string | null;
    unverified: number;
    firstExpiresAt: string | null;
  };
  'inbox:source.silent': { source: string; quietSeconds: number; lastAcceptedAt: string | null };
}

type EventsOfSource<Name extends string, S> =
  S extends Pick<Source, 'envelope' | 'events'>
    ? {
        [Event in keyof S['events'] & string]: InboxEvent<
          `${Name}:${Event}`,
          z.input<S['events'][Event]> extends z.input<S['envelope']>
            ? z.input<S['events'][Event]>
            : z.input<S['events'][Event]> & z.input<S['envelope']>
        >;
      }[keyof S['events'] & string]
    : never;

type SenderEvent = { [Name in keyof Sources]: EventsOfSource<Name, Sources[Name]> }[keyof Sources];
type OwnEvent = { [Type in keyof InboxPayloads]: InboxEvent<Type, InboxPayloads[Type]> }[keyof InboxPayloads];
type AppEvent = { [Name in keyof AppEvents & string]: InboxEvent<`app:${Name}`, AppEvents[Name]> }[keyof AppEvents &
  string];
type ListedEvent = SenderEvent | OwnEvent | AppEvent;

type EnvelopeOf<Type extends string> = Type extends `${infer Name extends keyof Sources}:${string}`
  ? z.input<Sources[Name]['envelope']>
  : unknown;

// A wildcard also matches names newer than our list. They get a literal of their own, because `string` would keep
// `event.type === …` from narrowing.
type Unlisted<Prefix extends string> = Prefix extends `inbox:${string}`
  ? never
  : InboxEvent<`${Prefix}<unlisted>`, EnvelopeOf<Prefix>>;

export type EventType = ListedEvent['type'];

export type TypePattern = EventType | `${keyof Sources | 'inbox' | 'app'}:*` | '*' | (string & {});

/** The events that a value of `on` matches. */
export type EventOf<Pattern extends string> = string extends Pattern
  ? InboxEvent
  : Pattern extends '*'
    ? SenderEvent | Unlisted<`${keyof Sources}:`>
    : Pattern extends `${infer Prefix}*`
      ? Extract<ListedEvent, { type: `${Prefix}${string}` }> | Unlisted<Prefix>
      : Pattern extends EventType
        ? Extract<ListedEvent, { type: Pattern }>
        : InboxEvent<Pattern, EnvelopeOf<Pattern>>;
