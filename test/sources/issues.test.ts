import fc from 'fast-check';
import { expect, test } from 'vitest';
import { z } from 'webhook-inbox';
import * as mini from 'zod/mini';
import { checkFor } from '../../src/sources/issues.js';

test('a check stops at its first issues, in any kind of collection', () => {
  let calls = 0;
  const never = z.number().refine(() => ++calls < 0);
  const tree = z.object({
    values: z.array(never),
    get children() {
      return z.array(tree).optional();
    },
  });
  const many = Array(50_000).fill(1);
  const cases = [
    [z.array(never), many],
    [z.record(z.string(), never), { ...many }],
    [z.object({}).catchall(never), { ...many }],
    [
      z.record(
        z.string().refine(() => ++calls < 0),
        z.unknown(),
      ),
      Object.fromEntries(many.map((_, n) => [`key${n}`, 1])),
    ],
    [z.object({}).and(z.record(z.string(), never)), { ...many }],
    [z.discriminatedUnion('kind', [z.object({ kind: z.literal('a'), n: z.array(never) })]), { kind: 'a', n: many }],
    [z.tuple([z.number()], never), many],
    [z.lazy(() => z.array(z.array(never)).nullable()), many.map(() => [1])],
    [tree, { values: [], children: [{ values: many }] }],
  ];
  for (const [schema, payload] of cases) {
    calls = 0;
    expect(checkFor(schema)(payload)).toHaveLength(20);
    expect(calls).toBeLessThan(200);
  }
});

test('below its limit a check finds just what zod does', () => {
  const item = z.discriminatedUnion('kind', [
    z.strictObject({ kind: z.literal('a'), n: z.int().min(1).default(1) }),
    z.object({ kind: z.literal('b'), n: z.json().optional() }).refine(({ n }) => n !== 0),
  ]);
  const schema = z.object({ items: z.array(z.union([item, z.string().transform(Number).pipe(z.number())])).min(1) });
  const check = checkFor(schema);
  const value = fc.oneof(
    fc.constantFrom('1', 'x'),
    fc.record({ kind: fc.constantFrom('a', 'b', 'c'), n: fc.constantFrom(0, 1, [{}]) }, { requiredKeys: [] }),
  );
  fc.assert(
    fc.property(fc.array(value, { maxLength: 4 }), (items) => {
      const expected = schema
        .safeParse({ items })
        .error?.issues.map(({ path, message }) => ({ path: path.join('.'), message }));
      expect(check({ items })).toEqual(expected);
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('above its limit a check accepts exactly the payloads that zod accepts', () => {
  const numbers = z.array(z.number());
  const tagged = z.object({ kind: z.literal('a') }).catchall(z.number());
  const tree = z
    .object({
      get kind() {
        return z.union([tree, z.unknown()]).optional();
      },
    })
    .catchall(z.number());
  const schemas = {
    union: z.union([numbers, z.array(z.string())]),
    shared: z.object({ kind: z.union([numbers, z.unknown()]).optional(), n: numbers.optional() }),
    caught: z.array(numbers.catch([])),
    missing: z.object({ n: numbers }),
    defaults: z.object({ n: numbers.default([]) }),
    refined: z.array(z.string().transform(Number)).refine((items) => items.every((item) => item === 1)),
    strict: z.strictObject({ n: z.unknown() }),
    empty: z.array(z.never()),
    discriminated: z.discriminatedUnion('kind', [z.lazy(() => tagged), z.object({ kind: z.literal('1') })]),
    keys: z.record(z.string().regex(/^k/), z.number()),
    numberKeys: z.record(z.number(), z.number()),
    listedKeys: z.record(z.enum(['n']), numbers.optional()),
    loose: z.looseRecord(z.string().regex(/^n/), numbers),
    both: z.looseObject({}).and(z.record(z.string().regex(/^n/), numbers)),
    tree,
    mini: mini.object({ n: mini.array(mini.number()) }),
  };
  const scalar = fc.constantFrom(1, '1', 'a');
  const many = fc
    .tuple(scalar, scalar, fc.constantFrom(0, 1, 30))
    .map(([item, last, n]) => [...Array(n).fill(item), last]);
  const keyed = fc
    .tuple(many, fc.constantFrom('', 'k'))
    .map(([items, start]) => Object.fromEntries(items.map((item, n) => [start + n, item])));
  const inner = fc.oneof(scalar, many, keyed);
  const fields = fc.record({ kind: inner, n: inner }, { requiredKeys: [] });
  const payloads = fc.oneof(
    inner,
    fc.array(many),
    fields,
    fc.tuple(keyed, fields).map(([a, b]) => ({ ...a, ...b })),
  );

  for (const [name, schema] of Object.entries(schemas)) {
    const check = checkFor(schema);
    const verdicts = new Set();
    for (const payload of [[], ...fc.sample(payloads, { seed: 1, numRuns: 600 })]) {
      const fits = z.safeParse(schema, payload).success;
      verdicts.add(fits);
      expect(check(payload) === undefined, `${name}: ${JSON.stringify(payload)}`).toBe(fits);
    }
    expect(verdicts.size, `${name} both accepts and refuses`).toBe(2);
  }
});
