import type * as z from 'zod';
import type { Source } from './define.js';
import type { portal } from './portal/index.js';
import type * as presets from './presets/index.js';
import type { NoEvents } from './presets/preset.js';
import type { Query } from './query.js';
import type { anyRecord } from './talonic/events.js';
import type { talonic } from './talonic/index.js';

/** Add a source of your own here, by declaration merging, and handlers get its payload types. */
// biome-ignore lint/suspicious/noEmptyInterface: Users fill it by declaration merging.
export interface Sources {}

// A declaration cannot change a member that an interface already has, so these stand apart from `Sources`.
interface BuiltIn {
  portal: ReturnType<typeof portal>;
  talonic: ReturnType<typeof talonic<typeof anyRecord>>;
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

/** `*` leaves out the presets that nobody has declared, since most projects have none of them. */
type DeclaredName = keyof BuiltIn | keyof Sources;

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
  /** The query of the URL that the delivery came to, if the source's signature covers the URL. Otherwise it is empty. */
  query: Query;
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

// A wildcard also matches names newer than our list. They get a literal of their own, because `string` would keep
// `event.type === …` from narrowing.
type Unlisted<Prefix extends string> = Prefix extends `inbox:${string}`
  ? never
  : InboxEvent<`${Prefix}<unlisted>`, EnvelopeOf<Prefix>>;

type SenderType = {
  [Name in keyof KnownSources]: `${Name}:${keyof KnownSources[Name]['events'] & string}`;
}[keyof KnownSources];

export type EventType = SenderType | keyof InboxPayloads | AppEvent['type'];

export type TypePattern = EventType | `${keyof KnownSources | 'inbox' | 'app'}:*` | '*' | (string & {});

/** The events that a value of `on` matches. */
export type EventOf<Pattern extends string> = string extends Pattern
  ? InboxEvent
  : Pattern extends '*'
    ? SenderEvent<DeclaredName> | Unlisted<`${DeclaredName}:`>
    : Pattern extends `${infer Prefix}*`
      ? Extract<ListedFor<Prefix>, { type: `${Prefix}${string}` }> | Unlisted<Prefix>
      : Pattern extends EventType
        ? Extract<ListedFor<Pattern>, { type: Pattern }>
        : InboxEvent<Pattern, EnvelopeOf<Pattern>>;
