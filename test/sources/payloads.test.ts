import fc from 'fast-check';
import { expect, test } from 'vitest';
import { talonic, z } from 'webhook-inbox';
import { parseBody } from '../../src/sources/body.js';
import { interpreterFor } from '../../src/sources/interpret.js';
import { recorder, startInbox } from '../support/inbox.js';
import { makeProject } from '../support/project.js';
import { portalBody, post, talonicBody } from '../support/sender.js';

const parse = (text) => parseBody(Buffer.from(text));

const NUMBERS = [
  ['1280.50', 1280.5],
  ['9007199254740991', 9007199254740991],
  ['9007199254740992', '9007199254740992'],
  ['900000000000000001', '900000000000000001'],
  ['-12345678901234567890', '-12345678901234567890'],
  ['99999999999999.99', '99999999999999.99'],
  ['99999999999999.984', '99999999999999.984'],
  ['9.00000000000000001e17', '9.00000000000000001e17'],
  ['0.99999999999999999999', '0.99999999999999999999'],
  ['0.93000000000000005', 0.93],
  ['0.96999999999999997', 0.97],
  ['1280.500000000000000000', 1280.5],
  ['1e21', 1e21],
  ['1e999', '1e999'],
  ['-1E+400', '-1E+400'],
  ['1e-999', 0],
  ['"call 900000000000000001 now"', 'call 900000000000000001 now'],
  ['"\\\\\\",900000000000000001,1e999]"', '\\",900000000000000001,1e999]'],
];

test('a number that JavaScript would change reaches a handler as its digits, from intake and from the store', async () => {
  const [first, second] = [recorder(), recorder()];
  const inbox = await startInbox({ handlers: { first, second } });
  await inbox.post('portal', portalBody({ metadata: 0 }).replace(':0', `:[${NUMBERS.map(([json]) => json)}]`));
  await inbox.settled();
  for (const { events } of [first, second]) expect(events[0].payload.metadata).toEqual(NUMBERS.map(([, seen]) => seen));
});

test('a number is read the same wherever it stands in a body', () => {
  for (const [json, seen] of NUMBERS) {
    expect(parse(json)).toBe(seen);
    for (let indent = 0; indent <= 17; indent++) expect(parse(`[1,${' '.repeat(indent)}${json}\n]`)).toEqual([1, seen]);
  }
});

test('no amount of up to six decimals is changed, and none that a number can hold becomes a string', () => {
  const amounts = fc.tuple(
    fc.bigInt(0n, 10n ** 15n),
    fc.integer({ min: 0, max: 8 }),
    fc.stringMatching(/^\d{0,5}[1-9]$/),
  );
  fc.assert(
    fc.property(amounts, ([whole, shift, decimals]) => {
      const text = `${whole / 10n ** BigInt(shift)}.${decimals}`;
      const sixPlaces = (digits) => /^\d+\.\d{6}/.exec(`${digits}${digits.includes('.') ? '' : '.'}000000`)[0];
      const fits = sixPlaces(String(Number(text))) === sixPlaces(text);
      expect(parse(`{"a":${text}}`).a).toBe(fits ? Number(text) : text);
    }),
    { seed: 1, numRuns: 2000 },
  );
});

test.each(['{900000000000000001 : 1}', '[0900000000000000001]', '[900000000000000001.]', '[900000000000000001"a"]'])(
  '%s is still not JSON',
  (text) => expect(() => parse(text)).toThrow('not UTF-8 JSON'),
);

test("a number with too many digits does not hold a Talonic event, and is exact in an action's key", () => {
  const read = (event, data, json) =>
    interpreterFor('talonic', talonic())(Buffer.from(talonicBody(event, data).replace('"N"', json)), {});
  const extraction = { document_id: 'd', extraction_id: 'e', confidence_overall: 'N' };
  expect(read('extraction.complete', extraction, '0.99999999999999999999').issues).toBeUndefined();
  expect(read('extraction.complete', extraction, '"high"').issues).toMatchObject([{ path: 'data.confidence_overall' }]);
  expect(read('app.action.execute', { idempotency_key: 'N' }, '42').dedupeKey).toBe('action:42');
  expect(read('app.action.execute', { idempotency_key: 'N' }, '900000000000000001').dedupeKey).toBe(
    'action:900000000000000001',
  );
});

test('with a 512 MB heap, runs of millions of empty rows are held, and a large real one is taken', {
  tags: 'slow',
}, async () => {
  const service = await (
    await makeProject({ 'handlers/none.ts': `export default { on: 'portal:*', handle() {} };` })
  ).serve({
    NODE_OPTIONS: '--max-old-space-size=512',
  });
  const run = async (row, count) => {
    const body = talonicBody('run.completed', { records: 'R' }).replace(
      '"R"',
      `[${`${row},`.repeat(count - 1)}${row}]`,
    );
    return (await post(service.url, 'talonic', body)).body;
  };

  for (const [row, count] of [
    ['[]', 3_000_000],
    ['[{}]', 6_000_000],
  ])
    expect((await run(row, count)).issues[0].message).toMatch(/over [\d,]{9} values.*max-old-space-size/);
  expect((await run('[]', 1_000_000)).issues).toHaveLength(20);
  expect(await run('{"data":{"vendor":"a, b, [c]","total":1.5}}', 50_000)).toEqual({ status: 'accepted' });
});

test('talonic({ record }) holds a run with a wrong row, and names the row and the field', () => {
  const interpret = interpreterFor('talonic', talonic({ record: z.object({ total: z.number().nullable() }) }));
  const read = (...totals) =>
    interpret(
      Buffer.from(talonicBody('run.completed', { records: totals.map((total) => ({ data: { total, more: 1 } })) })),
      {},
    );
  expect(read(5, null).payload.data.records[0].data).toEqual({ total: 5, more: 1 });
  expect(read(5, '1.280,50').issues).toMatchObject([{ path: 'data.records.1.data.total' }]);
  expect(() => talonic({ record: { total: z.number() } })).toThrow('must be a zod 4 schema');
});
