import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { differenceOf } from '../../../src/admin/dashboard/difference.js';
import { findMatches } from '../../../src/admin/dashboard/matches.js';
import { indentJson } from '../../../src/admin/format.js';
import { startInbox } from '../../support/inbox.js';
import { portalBody } from '../../support/sender.js';
import { HAS_BROWSER, useBrowser } from './browser.js';

async function changes(before, after) {
  const { fields } = await differenceOf(Buffer.from(before), Buffer.from(after));
  return fields.flatMap(({ examples }) => examples.map(Object.values));
}

test('formatting changes only the white space of JSON, and stays small for any depth', () => {
  const value = { a: [1, { b: 'x, "y": [z]\\' }, [], {}], c: null };
  expect(indentJson(JSON.stringify(value, null, '\t'))).toBe(JSON.stringify(value, null, 2));
  expect(indentJson('['.repeat(50_000)).length).toBeLessThan(50_000 * 60);
});

test.each([
  ['a value that another row also has', '[{"n":100},{"n":250}]', '[{"n":250},{"n":250}]', [['$[0].n', '100', '250']]],
  [
    'digits past a double',
    '{"n":900000000000000001}',
    '{"n":900000000000000002}',
    [['$.n', '900000000000000001', '900000000000000002']],
  ],
  ['a number that became text', '{"a b":1}', '{"a b":"1"}', [['$["a b"]', '1', '"1"']]],
  ['a row added at the front', '[1,2,3]', '[0,1,2,3]', [['$[0]', undefined, '0']]],
  ['a row removed', '[1,2,3]', '[1,3]', [['$[1]', '2', undefined]]],
  ['null in place of nothing', '{}', '{"a":null}', [['$.a', undefined, 'null']]],
  ['only spelling', '\ufeff{"a":"+","b":[ ]}', '{ "b":[], "\\u0061":"\\u002B" }', []],
  ['a form', 'to=a+b&amount=100', 'to=a%20b&amount=250', [['$.amount', '"100"', '"250"']]],
])('a difference shows %s', async (_, before, after, expected) => {
  expect(await changes(before, after)).toEqual(expected);
});

test('two bodies have no difference exactly when their values are equal', async () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(0, 1, '1', '"]\\', null),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', '}"'), tie('value')),
    ),
  }));
  const sorted = (each) => JSON.stringify(each, ['a', '}"']);
  const property = fc.asyncProperty(value, value, async (a, b) => {
    expect(await changes(JSON.stringify([a]), JSON.stringify([a], ['}"', 'a'], 1))).toEqual([]);
    expect((await changes(JSON.stringify([a]), JSON.stringify([b], null, 1))).length === 0).toBe(
      sorted(a) === sorted(b),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 1_000 });
});

test('bodies that are deep, broken or one long string can be compared and searched', async () => {
  const deep = (leaf) => `${'['.repeat(50_000)}${leaf}${']'.repeat(50_000)}`;
  const long = `{"a":"${'\\n é'.repeat(50_000)}needle"}`;
  expect(await changes(deep(1), deep(2))).toHaveLength(1);
  for (const body of [deep('"needle"'), ']]{"a":"needle', '{"a":[}}}"needle', long])
    expect(findMatches(Buffer.from(body), 'needle', 0).items).toMatchObject([
      { record: expect.stringContaining('needle') },
    ]);
});

describe.runIf(HAS_BROWSER)('in a browser', () => {
  const { signIn } = useBrowser();

  test('in a payload of 6 MB, one changed amount stands out, and a search leads to its record', async () => {
    const bodyAt = (time, amount) => {
      const records = Array.from({ length: 30_000 }, (_, n) => ({ n, time, amount: 100, note: 'x'.repeat(150) }));
      Object.assign(records[29_123], { amount, vendor: 'Müller & Söhne' });
      return portalBody({ eventId: 'same', records }).replace('ü', '\\u00fc');
    };
    const inbox = await startInbox();
    await inbox.post('portal', bodyAt('09:00', 100));
    await inbox.post('portal', bodyAt('09:05', 250));
    const [{ id }] = await inbox.api.items('/held');
    const { page, press, shows } = await signIn(inbox, `/held/${id}`);

    await shows('30,001 differences');
    expect(await page.locator('tbody tr').first().locator('td').allTextContents()).toEqual([
      '$.records[29123].amount',
      '100',
      '250',
    ]);
    await shows('and 29,990 more at $.records[*].time');

    await page.goto('/events?containing=Söhne');
    await page.locator('td a.id').click();
    await shows('$.records[29123].vendor');
    await page.getByLabel('Text in the payload').fill('muller');
    await Promise.all([page.waitForURL(/muller/), press('Search this payload')]);
    expect(await page.locator('figure').innerText()).toContain('"n": 29123');
  });
});
