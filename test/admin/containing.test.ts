import { expect, test } from 'vitest';
import { startInbox } from '../support/inbox.js';
import { ON_POSTGRES } from '../support/storage.js';

const bodyWith = (key, json) => `{"_id":"doc","eventId":"${key}","status":"Processed","value":${json}}`;

async function inboxWith(values) {
  const inbox = await startInbox();
  for (const [key, json] of Object.entries(values)) {
    expect((await inbox.post('portal', bodyWith(key, json))).body.status).toBe('accepted');
  }
  const search = async (list, text) => {
    const items = [];
    for (let cursor = ''; cursor !== null; ) {
      const { body } = await inbox.api(`/${list}?${new URLSearchParams({ containing: text, cursor })}`);
      items.push(...body.items);
      cursor = body.nextCursor;
    }
    return items.reverse();
  };
  return { inbox, search, keysWith: async (text) => (await search('events', text)).map(({ dedupeKey }) => dedupeKey) };
}

test('a search matches what the JSON means, and with quotes only a whole value', async () => {
  const { inbox, keysWith } = await inboxWith({
    apostrophe: String.raw`"Pat O\u0027Neil"`,
    literal: String.raw`"Pat O\\u0027Neil"`,
    plus: String.raw`"pat\u002Btax@example.com"`,
    dotnet: String.raw`"M\u00FCller \u0026 Sohn"`,
    apart: String.raw`"Mu\u0308ller & Sohn"`,
    php: String.raw`"a\/b \ud83d\udcc4"`,
    whole: '"cust_42"',
    coded: String.raw`"\u0063ust\u005f42"`,
    longer: '"cust_421"',
    tail: String.raw`"x\"cust_42"`,
    nested: JSON.stringify(String.raw`{"name":"Al O\u0027Hara","id":"cust_7"}`),
    nickname: String.raw`"Jo \u0022Red\u0022 Lee"`,
    lines: String.raw`"one\ntwo"`,
    path: String.raw`"C:\\new"`,
  });
  const expected = {
    "Pat O'Neil": ['apostrophe'],
    'pat+tax@example.com': ['plus'],
    'Müller & Sohn': ['dotnet', 'apart'],
    'M\\u00FCller': ['dotnet', 'apart'],
    'a/b 📄': ['php'],
    cust_42: ['whole', 'coded', 'longer', 'tail'],
    '"cust_42"': ['whole', 'coded'],
    '"value": "cust_42"': ['whole', 'coded'],
    "Al O'Hara": ['nested'],
    '"cust_7"': ['nested'],
    'Jo "Red" Lee': ['nickname'],
    '"Jo "Red" Lee"': ['nickname'],
    ntwo: [],
    u0026: [],
    'C:\\new': ['path'],
    'cust.42': [],
  };
  const found = {};
  for (const text of Object.keys(expected)) found[text] = await keysWith(text);
  expect(found).toEqual(expected);

  expect((await inbox.api('/erase', { containing: 'Müller & Sohn' })).body.count).toBe(2);
  expect(await keysWith('Sohn')).toEqual([]);
});

test('a listing ignores case and accents, and an erasure does not', async () => {
  const { inbox, search, keysWith } = await inboxWith({
    exact: '"Müller Straße"',
    plain: '"MULLER STRASSE"',
    escaped: String.raw`"M\u00dcLLER Stra\u00dfe"`,
    polish: String.raw`"\u0141ukasz O\u2019Neil"`,
    other: '"Miller Street"',
  });
  await inbox.post('portal', 'MÜLLER strasse, and no JSON');

  for (const text of ['müller straße', 'Muller Strasse', '"MÜLLER STRAßE"'])
    expect(await keysWith(text), text).toEqual(['exact', 'plain', 'escaped']);
  expect(await keysWith("lukasz o'neil")).toEqual(['polish']);
  expect(await keysWith('\u00ad')).toEqual([]);
  expect(await search('held', 'muller straße')).toHaveLength(1);

  expect((await inbox.api('/erase', { containing: 'Müller Straße' })).body.count).toBe(1);
  expect(await keysWith('müller')).toEqual(['plain', 'escaped']);
});

test.runIf(ON_POSTGRES)('a search reads held bodies that are not JSON, in other encodings too', async () => {
  const { inbox, search } = await inboxWith({});
  const bodies = [
    String.raw`{"name":"M\u00FCller \u0026 Sohn","cut":"sho`,
    Buffer.from('{"name":"Müller & Sohn"}', 'latin1'),
    Buffer.from('\ufeff{"name":"Müller & Sohn"}', 'utf16le'),
    'name=M%C3%BCller+%26+Sohn&city=Ulm',
    String.raw`{"path":"C:\new\Müller & Sohn"`,
  ];
  for (const body of [...bodies, 'someone else', '']) expect((await inbox.post('portal', body)).status).toBe(202);

  expect(await search('held', 'Müller & Sohn')).toHaveLength(5);
  expect(await search('held', '"Müller & Sohn"')).toHaveLength(4);
  expect(await search('held', 'new\\Müller')).toHaveLength(1);
});

test.runIf(ON_POSTGRES)(
  'a text is found in any spelling, anywhere in a body of any size',
  { tags: 'slow' },
  async () => {
    let seed = 7;
    const below = (limit) => {
      seed = (seed * 48_271) % 2_147_483_647;
      return seed % limit;
    };
    const coded = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
    const spell = (text) =>
      text.replace(/[\s\S]/g, (unit) =>
        below(2) || /[\ud800-\udfff]/.test(unit) ? coded(unit) : JSON.stringify(unit).slice(1, -1),
      );
    const alphabet = [..."ab/\\'+&<é請📄 "];
    const texts = Array.from({ length: 12 }, (_, n) => `#${n}${[1, 2, 3, 4].map(() => alphabet[below(12)]).join('')}#`);
    // Runs of escapes that end on every side of a multiple of 64 KiB.
    const padded = (text, n) => [n, `"${'x'.repeat(n)}${'\\\\'.repeat(32_760)}${spell(text)}"`];
    const { inbox, keysWith } = await inboxWith(Object.fromEntries(texts.map(padded)));
    for (const [n, text] of texts.entries()) expect(await keysWith(text)).toEqual([String(n)]);

    await inbox.post('portal', bodyWith('larger than a read', `"${'x'.repeat(9_000_000)}${spell(texts[0])}"`));
    expect(await keysWith(texts[0])).toEqual(['0', 'larger than a read']);
  },
);

test('an action counts the other spellings that it leaves, and an erasure of held deliveries takes no event', async () => {
  const inbox = await startInbox();
  for (const customer of ['Müller', 'MÜLLER', 'Muller']) await inbox.send({ customer });
  await inbox.post('portal', 'Müller, and not JSON');
  const request = { containing: 'Müller' };

  expect((await inbox.api('/erase', { ...request, dryRun: true })).body).toMatchObject({ count: 2, otherSpellings: 2 });
  expect((await inbox.api('/export/count?containing=Müller')).body).toMatchObject({
    count: 2,
    held: 1,
    otherSpellings: 2,
  });
  expect((await inbox.api('/dismiss', { containing: 'müller', held: true })).body).toMatchObject({
    count: 0,
    otherSpellings: 1,
  });
  expect((await inbox.api('/erase', { ...request, held: true })).body).toMatchObject({ count: 1, otherSpellings: 0 });
  expect(await inbox.api.items('/events?containing=Müller')).toHaveLength(3);
});
