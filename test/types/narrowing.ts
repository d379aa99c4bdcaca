// Compiled by `npm run typecheck`, and never run.
import { expectTypeOf } from 'vitest';
import {
  defineHandler,
  defineSource,
  type EventOf,
  type EventType,
  hexSignature,
  paddle,
  portal,
  talonic,
  z,
} from 'webhook-inbox';

defineHandler({
  on: 'talonic:run.completed',
  serialKey: (event) => event.payload.data.pipeline_id,
  handle({ type, payload }) {
    expectTypeOf(type).toEqualTypeOf<'talonic:run.completed'>();
    expectTypeOf(payload.data.records[0]?.filename).toEqualTypeOf<string | null | undefined>();
    expectTypeOf(payload.data.undocumented).toBeUnknown();
  },
});

defineHandler({
  on: ['portal:generation', 'talonic:extraction.complete'],
  handle(event) {
    if (event.type === 'portal:generation') expectTypeOf(event.payload.downloadUrl).toEqualTypeOf<string>();
    else expectTypeOf(event.payload.data.extraction_id).toEqualTypeOf<string>();
    // @ts-expect-error It is not in the list.
    event.type === 'portal:extraction';
  },
});

defineHandler({
  on: 'talonic:run.*',
  handle(event) {
    expectTypeOf(event.type).toEqualTypeOf<
      'talonic:run.completed' | 'talonic:run.failed' | 'talonic:run.cancelled' | 'talonic:run.<unlisted>'
    >();
    // @ts-expect-error Only a completed run has records.
    event.payload.data.records.length;
    if (event.type === 'talonic:run.completed') expectTypeOf(event.payload.data.records).toBeArray();
  },
});

defineHandler({
  on: '*',
  handle(event) {
    if (event.type === 'portal:extraction') expectTypeOf(event.payload.eventId).toEqualTypeOf<string>();
    // @ts-expect-error The inbox's own events need a subscription of their own.
    event.type === 'inbox:job.dead';
  },
});

defineHandler({
  on: 'inbox:group.*',
  async handle({ payload }, { parts }) {
    expectTypeOf(payload.total).toEqualTypeOf<number>();
    for await (const part of parts()) expectTypeOf(part.payload._id).toEqualTypeOf<string>();
  },
});

defineHandler({
  on: 'talonic:newer.event',
  handle: ({ payload }) => expectTypeOf(payload.timestamp).toEqualTypeOf<string>(),
});

// Every listed type selects exactly itself, with a payload that is an object.
type Unnarrowed = {
  [Type in EventType]: EventOf<Type> extends { type: Type; payload: object } ? never : Type;
}[EventType];
type Unmatched = { [Type in EventType]: [EventOf<Type>] extends [never] ? Type : never }[EventType];
expectTypeOf<Unnarrowed | Unmatched>().toBeNever();

const shop = defineSource({
  secretEnv: 'SHOP_KEY',
  signature: hexSignature('x-signature'),
  envelope: z.object({ id: z.string(), kind: z.string() }),
  events: { paid: z.object({ cents: z.number() }) },
  typeOf: (payload) => payload.kind,
  dedupeKey: (payload) => payload.id,
});

declare module 'webhook-inbox' {
  interface Sources {
    shop: typeof shop;
  }
}

defineHandler({
  on: 'shop:paid',
  handle({ payload }) {
    expectTypeOf(payload.cents).toEqualTypeOf<number>();
    expectTypeOf(payload.id).toEqualTypeOf<string>();
  },
});

// A preset's events are typed without a declaration.
defineHandler({
  on: ['stripe:invoice.paid', 'slack:command', 'sendgrid:batch', 'shopify:orders/create'],
  handle(event) {
    if (event.type === 'stripe:invoice.paid') expectTypeOf(event.payload.id).toEqualTypeOf<string>();
    if (event.type === 'slack:command') expectTypeOf(event.payload.command).toEqualTypeOf<string>();
    if (event.type === 'sendgrid:batch') expectTypeOf(event.payload).toBeArray();
    expectTypeOf(event.headers['x-shopify-shop-domain']).toEqualTypeOf<string | undefined>();
  },
});

const ownPaddle = paddle({ events: { 'payout.paid': z.custom<{ data: { amount: string } }>() } });
const ownTalonic = talonic({
  record: z.looseObject({ checked_total: z.number().nullable() }),
  events: { 'extraction.complete': z.object({ data: z.object({ vendor: z.string() }) }) },
});
const ownPortal = portal({
  events: { classification: z.object({ metadata: z.object({ loanId: z.string() }) }), added: z.object({ n: z.int() }) },
  refs(payload) {
    expectTypeOf(payload._id).toEqualTypeOf<string>();
    expectTypeOf(payload.metadata?.loanId).toEqualTypeOf<string | undefined>();
    return [payload.n];
  },
});
portal({ refs: (payload) => [payload._id.trim()] });
// @ts-expect-error The option is `events`.
portal({ event: {} });

// A schema in `events` adds to the built-in type.
type Classified = EventOf<'lender:classification'>['payload'];
expectTypeOf<Classified['metadata']['loanId']>().toEqualTypeOf<string>();
expectTypeOf<Classified['classificationGroupId']>().toEqualTypeOf<string | null | undefined>();
expectTypeOf<EventOf<'lender:added'>['payload']['n' | 'eventId']>().toEqualTypeOf<number | string>();
expectTypeOf<EventOf<'lender:extraction'>['payload']['metadata']>().toBeUnknown();
expectTypeOf<EventOf<'talonic:extraction.complete'>['payload']['data']['vendor' | 'extraction_id']>().toBeString();

declare module 'webhook-inbox' {
  interface Sources {
    lender: typeof ownPortal;
    paddle: typeof ownPaddle;
    talonic: typeof ownTalonic;
  }
  interface AppEvents {
    'narrowed.saved': { total: number };
  }
}

defineHandler({
  on: ['paddle:payout.paid', 'talonic:run.completed'],
  handle(event) {
    if (event.type === 'paddle:payout.paid') {
      expectTypeOf(event.payload.data.amount).toEqualTypeOf<string>();
      expectTypeOf(event.payload.event_id).toEqualTypeOf<string>();
    } else
      for (const { data } of event.payload.data.records)
        expectTypeOf(data.checked_total).toEqualTypeOf<number | null>();
  },
});

expectTypeOf<EventOf<'app:narrowed.saved'>['payload']>().toEqualTypeOf<{ total: number }>();
expectTypeOf<EventOf<'app:undeclared'>['payload']>().toBeUnknown();
expectTypeOf<Extract<EventOf<'app:*'>, { type: 'app:narrowed.saved' }>>().not.toBeNever();
expectTypeOf<Extract<EventOf<'*'>, { type: `app:${string}` | `stripe:${string}` }>>().toBeNever();
expectTypeOf<EventOf<'inbox:group.incomplete'>['payload']['missing']>().toEqualTypeOf<number[]>();
