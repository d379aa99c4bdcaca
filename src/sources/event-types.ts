import type * as z from 'zod';
import type { Source } from './define.js';
import type { NoEvents } from './own-fields.js';
import type { portal } from './portal/index.js';
import type * as presets from './presets/index.js';
import type { Query } from './query.js';
import type { anyRecord } from './talonic/events.js';
import type { talonic } from './talonic/index.js';

/**
 * Declare a source of your own here, and handlers get the types of its payloads.
 *
 * @example
 * declare module 'webhook-inbox' {
 *   interface Sources {
 *     scanner: typeof scanner;
 *   }
 * }
 */
// biome-ignore lint/suspicious/noEmptyInterface: Users fill it by declaration merging.
export interface Sources {}

// These are not in `Sources`, because a user's declaration could not replace a member that the interface already has.
interface BuiltIn {
  portal: ReturnType<typeof portal<NoEvents>>;
  talonic: ReturnType<typeof talonic<typeof anyRecord, NoEvents>>;
}

interface Presets {
  box: ReturnType<typeof presets.box<NoEvents>>;
  extend: ReturnType<typeof presets.extend<NoEvents>>;
  github: ReturnType<typeof presets.github<NoEvents>>;
  paddle: ReturnType<typeof presets.paddle<NoEvents>>;
  sendgrid: ReturnType<typeof presets.sendgrid<NoEvents>>;
  shopify: ReturnType<typeof presets.shopify<NoEvents>>;
  slack: ReturnType<typeof presets.slack<NoEvents>>;
  standardWebhooks: ReturnType<typeof presets.standardWebhooks<NoEvents>>;
  stripe: ReturnType<typeof presets.stripe<NoEvents>>;
  twilio: ReturnType<typeof presets.twilio<NoEvents>>;
}

type KnownSources = Omit<BuiltIn & Presets, keyof Sources> & Sources;

/** The sources that `*` is typed with. Undeclared presets are left out, because most projects use none of them. */
type DeclaredName = keyof BuiltIn | keyof Sources;

/**
 * Declare the events that you emit here, by their names without `app:`. Then `emit` and handlers get the payloads'
 * types.
 *
 * @example
 * declare module 'webhook-inbox' {
 *   interface AppEvents {
 *     'invoice.approved': { invoiceId: string };
 *   }
 * }
 */
// biome-ignore lint/suspicious/noEmptyInterface: Users fill it by declaration merging.
export interface AppEvents {}

/** The payload of the type `app:<name>`, as declared in {@link AppEvents}. For an undeclared name it is `unknown`. */
export type AppPayload<Type extends string> = Type extends `app:${infer Name extends keyof AppEvents & string}`
  ? AppEvents[Name]
  : unknown;

/** The type of an event that you emit: `app:` and any name. An editor suggests the names in {@link AppEvents}. */
export type AppType = AppEvent['type'] | (`app:${string}` & {});

/** An event, as a handler gets it. */
export interface InboxEvent<Type extends string = string, Payload = unknown> {
  /** The inbox's own id of the event. Treat it as opaque text. */
  id: string;
  /** The source and the event's name, such as `portal:extraction`. */
  type: Type;
  /** The name of the source. It is `app` for an emitted event, and `inbox` for an event that the inbox made. */
  source: string;
  /** The key by which repeats of this event are recognised. It is unique within the source. */
  dedupeKey: string;
  /** When the event was stored. */
  receivedAt: Date;
  /**
   * The whole parsed body. A number that JavaScript would round comes as a string of its digits. Each attempt gets its
   * own copy.
   */
  payload: Payload;
  /** The body's bytes, exactly as they were sent. */
  rawBody: Buffer;
  /** The headers that the source lists, by lower-case name. Other headers are not stored. */
  headers: Readonly<Record<string, string | undefined>>;
  /** The query of the URL that the delivery came to, if the source's signature covers the URL. Otherwise it is empty. */
  query: Query;
  /** For an event that a job emitted, the id of that job's event. Otherwise it is undefined. */
  parentId?: string | undefined;
}

/** The payload of the `inbox:group.*` events. */
export interface GroupPayload {
  /** The name of the source that sent the group's parts. */
  source: string;
  /** What sort of group it is, such as `extraction`. */
  kind: string;
  /** The sender's id of the group. */
  groupId: string;
  /** How many parts the whole group has. */
  total: number;
  /** How many different parts have arrived. */
  received: number;
}

/** The payload of a join's events: `app:<kind>.complete`, `app:<kind>.changed` and `app:<kind>.incomplete`. */
export interface JoinPayload extends GroupPayload {
  /** Only in `incomplete`: the names of the parts that have not come. If `of` is a count, these are the lowest 10,000 numbers. */
  missing?: (string | number)[];
}

/** What a cron handler gets. `scheduledAt` is the time that the expression named, in ISO 8601 and UTC. */
export type TickEvent = InboxEvent<'inbox:tick', { scheduledAt: string }>;

interface InboxPayloads {
  'inbox:group.complete': GroupPayload;
  'inbox:group.changed': GroupPayload;
  'inbox:group.incomplete': GroupPayload & { missing: number[] };
  'inbox:job.dead': { handler: string; eventId: string; eventType: string; attempts: number; errorName: string };
  'inbox:handler.failing': { handler: string; eventId: string; eventType: string; errorName: string };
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

type SenderEvent<Name> = Name extends keyof KnownSources & string ? EventsOfSource<Name, KnownSources[Name]> : never;
type OwnEvent = { [Type in keyof InboxPayloads]: InboxEvent<Type, InboxPayloads[Type]> }[keyof InboxPayloads];
type AppEvent = {
  [Name in keyof AppEvents & string]: InboxEvent<`app:${Name}`, AppEvents[Name]>;
}[keyof AppEvents & string];

/** The listed events of the source that a pattern names. */
type ListedFor<Pattern> = Pattern extends `${infer Name}:${string}`
  ? Name extends 'inbox'
    ? OwnEvent
    : Name extends 'app'
      ? AppEvent
      : SenderEvent<Name>
  : SenderEvent<DeclaredName>;

type EnvelopeOf<Type extends string> = Type extends `${infer Name extends keyof KnownSources}:${string}`
  ? z.input<KnownSources[Name]['envelope']>
  : unknown;

// A wildcard also matches names that are not in our lists. Their type is a made-up literal, because with `string`,
// TypeScript could not narrow on `event.type === …`.
type Unlisted<Prefix extends string> = Prefix extends `inbox:${string}`
  ? never
  : InboxEvent<`${Prefix}<unlisted>`, EnvelopeOf<Prefix>>;

type SenderType = {
  [Name in keyof KnownSources]: `${Name}:${keyof KnownSources[Name]['events'] & string}`;
}[keyof KnownSources];

/** Every listed event type: those of the known sources, of the inbox itself and of {@link AppEvents}. */
export type EventType = SenderType | keyof InboxPayloads | AppEvent['type'];

/** A value of a handler's `on`: an event type, or a prefix and `*`, such as `talonic:run.*`. */
export type TypePattern = EventType | `${keyof KnownSources | 'inbox' | 'app'}:*` | '*' | (string & {});

/**
 * The event that a handler gets for this value of `on`.
 *
 * @example
 * function totalOf(event: EventOf<'talonic:run.completed'>) {
 *   return event.payload.data.records.length;
 * }
 */
export type EventOf<Pattern extends string> = string extends Pattern
  ? InboxEvent
  : Pattern extends '*'
    ? SenderEvent<DeclaredName> | Unlisted<`${DeclaredName}:`>
    : Pattern extends `${infer Prefix}*`
      ? Extract<ListedFor<Prefix>, { type: `${Prefix}${string}` }> | Unlisted<Prefix>
      : Pattern extends EventType
        ? Extract<ListedFor<Pattern>, { type: Pattern }>
        : InboxEvent<Pattern, EnvelopeOf<Pattern>>;
