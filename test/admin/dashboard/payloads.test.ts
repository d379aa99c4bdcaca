import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { differenceOf } from '../../../src/admin/dashboard/difference.js';
import { passagesOf } from '../../../src/admin/dashboard/passages.js';
import { readableJson } from '../../../src/admin/readable-json.js';
import { startInbox } from '../../support/inbox.js';
import { portalBody } from '../../support/sender.js';
import { HAS_BROWSER, useBrowser } from './browser.js';

async function changes(before, after) {
  const { fields } = await differenceOf(Buffer.from(before), Buffer.from(after));
  return fields.flatMap(({ examples }) => examples.map(Object.values));
}

test('formatting changes only the white space of JSON, and stays small for any depth', () => {
  const value = { a: [1, { b: 'x, "y": [z]\\' }, [], {}], c: null };
  expect(readableJson(JSON.stringify(value, null, '\t'))).toBe(JSON.stringify(value, null, 2));
  expect(readableJson('['.repeat(50_000)).length).toBeLessThan(50_000 * 60);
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

test('bodies that are deep or broken can be compared and shown', async () => {
  const deep = (leaf) => `${'['.repeat(50_000)}${leaf}${']'.repeat(50_000)}`;
  expect(await changes(deep(1), deep(2))).toHaveLength(1);
  expect(await changes('{"a":[1,{"b":"cut', '{"a":[1,{"b":"cu')).toEqual([['$.a[1].b', '"cut', '"cu']]);
  expect(readableJson('{"a":[}}}two words "cut')).toBe('{\n  "a": [}\n}\n} two words "cut');
});

test('a payload shows the characters that escapes stand for, unless they would act or hide', () => {
  const sent = String.raw`{"a":"M\u00fcller \ud83d\udcc4","b":"one\r\n\"c\": 1\\n","c":"\u001b\u202e\u200b\u00a0\ud800"}`;
  expect(readableJson(sent).split('\n')).toEqual([
    '{',
    '  "a": "Müller 📄",',
    '  "b": "one',
    String.raw`      \"c\": 1\\n",`,
    String.raw`  "c": "\u001b\u202e\u200b\u00a0\ud800"`,
    '}',
  ]);
});

test('the passages of two texts give both texts back, and split no character', () => {
  const text = fc
    .array(fc.constantFrom('a', ' ', '📄', '📅', 'the same words'), { maxLength: 30 })
    .map((each) => each.join(''));
  const property = fc.property(text, text, (before, after) => {
    const passages = passagesOf(before, after);
    const joined = (side) => passages.map((passage) => passage.same + passage[side]).join('');
    expect([joined('before'), joined('after')]).toEqual([before, after]);
    expect(passages.flatMap(Object.values).every((piece) => piece.isWellFormed())).toBe(true);
  });
  fc.assert(property, { seed: 1, numRuns: 1_000 });
});

describe.runIf(HAS_BROWSER)('in a browser', { tags: 'slow' }, () => {
  const { signIn } = useBrowser();

  test('in a payload of 6 MB, one changed amount stands out, and the plain text has all of it', async () => {
    const bodyAt = (time, amount) => {
      const records = Array.from({ length: 30_000 }, (_, n) => ({ n, time, amount: 100, note: 'x'.repeat(150) }));
      Object.assign(records[29_123], { amount, vendor: 'Müller & Söhne' });
      return portalBody({ eventId: 'same', records }).replace('ü', '\\u00fc');
    };
    const inbox = await startInbox();
    await inbox.post('portal', bodyAt('09:00', 100));
    await inbox.post('portal', bodyAt('09:05', 250));
    const [{ id }] = await inbox.api.items('/held');
    const { page, shows } = await signIn(inbox, `/held/${id}`);

    await shows('30,001 differences');
    expect(await page.locator('tbody tr').first().locator('td').allTextContents()).toEqual([
      '$.records[29123].amount',
      '100',
      '250',
    ]);
    await shows('and 29,990 more at $.records[*].time');

    const link = await page.getByRole('link', { name: 'Show as plain text' }).getAttribute('href');
    const text = await (await page.request.get(link)).text();
    expect(/.*vendor.*/.exec(text)?.[0]).toBe('      "vendor": "Müller & Söhne"');
    expect(JSON.parse(text).records).toHaveLength(30_000);
  });

  test('a difference marks white space, invisible characters, and every change in a long string', async () => {
    const filler = (from) => Array.from({ length: 300 }, (_, n) => `word${from + n}`).join(' ');
    const text = (amount, account) => `${filler(0)} pay ${amount} ${filler(300)} to ${account} ${filler(600)}`;
    const inbox = await startInbox();
    await inbox.send({ eventId: 'same', a: 'Acme Ltd', b: 'DE89', c: 'é', d: 'x y', e: text(1, 'Jo') });
    await inbox.send({
      eventId: 'same',
      a: 'Acme  Ltd ',
      b: 'DE\u200b89',
      c: 'e\u0301',
      d: 'x\u00a0y',
      e: text(9, 'Al'),
    });
    const [{ id }] = await inbox.api.items('/held');
    const { page, row } = await signIn(inbox, `/held/${id}`);
    const marked = (path) => row(path).locator('ins mark').allTextContents();

    expect(await Promise.all(['$.a', '$.b', '$.c', '$.d', '$.e'].map(marked))).toEqual([
      ['␣Ltd␣'],
      ['\\u200b'],
      ['e\\u0301'],
      ['\\u00a0'],
      ['9', 'Al'],
    ]);
    expect((await page.locator('ins').last().innerText()).length).toBeLessThan(500);
  });

  test('the plain text keeps digits, shows markup and control characters as text, and needs a sign-in', async () => {
    const inbox = await startInbox();
    await inbox.post('portal', '{"n":900000000000000001,"html":"<img src=x>\\u202e\\u001b"}');
    await inbox.post('portal', '<img src=x>\nnot JSON\u001b');
    const [notJson, json] = await inbox.api.items('/held');
    const { page } = await signIn(inbox, '/');
    const shown = async ({ id }) => {
      const response = await page.goto(`/held/${id}/text`);
      expect(response.headers()['content-type']).toBe('text/plain; charset=utf-8');
      return page.locator('pre').textContent();
    };

    expect(await shown(json)).toBe('{\n  "n": 900000000000000001,\n  "html": "<img src=x>\\u202e\\u001b"\n}');
    expect(await shown(notJson)).toBe('<img src=x>\nnot JSON\\u001b');
    expect(await (await fetch(`${inbox.adminUrl}/held/${json.id}/text`)).text()).not.toContain('900000000000000001');
  });
});
