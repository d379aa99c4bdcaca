// Compiled by `npm run typecheck`, and never run.
import { expectTypeOf } from 'vitest';
import { defineHandler, defineSource, type EventOf, type EventType, hexSignature, z } from 'webhook-inbox';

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
