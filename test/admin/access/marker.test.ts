import { expect, test } from 'vitest';
import * as z from 'zod';
import { Disclosure } from '../../../src/admin/disclosure.js';
import { quoting } from '../../../src/admin/marks.js';
import { answersHolding, fetchEverything } from './everything.js';
import { MARKER, PLANTED, startPlanted, TOKENS } from './planted.js';

const isOfApi = ({ path }) => path.startsWith('/api/');

test.each([
  ['without', undefined],
  ['with', Buffer.alloc(32, 7).toString('base64')],
])(
  '%s encryption, a viewer gets no text of a payload from any route or page, and a reader gets each',
  { tags: 'slow' },
  async (_, encryptionKey) => {
    const { adminUrl } = await startPlanted({ encryptionKey });
    const ofReader = await fetchEverything(adminUrl, TOKENS.reader);
    const ofViewer = await fetchEverything(adminUrl, TOKENS.viewer);

    expect(answersHolding(ofViewer, MARKER).map(({ path }) => path)).toEqual([]);
    expect([...ofViewer, ...ofReader].filter(({ status }) => status >= 500)).toEqual([]);
    for (const part of [ofReader.filter(isOfApi), ofReader.filter((answer) => !isOfApi(answer))])
      expect(Object.keys(PLANTED).filter((place) => answersHolding(part, PLANTED[place]).length === 0)).toEqual([]);
    for (const id of ['return-1', 'doc_2', 'loan-1']) expect(answersHolding(ofViewer, id)).not.toEqual([]);
  },
);

test('no parameter of a route or a page tells a viewer whether a payload has a text', {
  tags: 'slow',
  timeout: 180_000,
}, async () => {
  const inbox = await startPlanted();
  const [viewer, reader] = [await inbox.as('viewer'), await inbox.as('reader')];
  const { messageHash } = (await reader.json('/dead?handler=file')).items[0];
  const guesses = [
    [PLANTED.body, 'ssn000000000bodyx'],
    [PLANTED.message, 'ssn000000000messagex'],
    [messageHash, '00000000-0000-0000-0000-000000000000'],
  ];
  const routes = Object.entries((await viewer.json('/openapi.json')).paths).filter(([, { get }]) => get);
  const telling = async (visitor, tried, roots) => {
    const names = new Set();
    for (const [template, { get }] of tried) {
      const path = template.replace('{id}', inbox.ids.event);
      for (const { name } of get.parameters.filter((parameter) => parameter.in === 'query')) {
        for (const root of roots) {
          for (const [right, wrong] of guesses) {
            const answerTo = async (guess) => {
              const { status, text } = await visitor.request(`${root}${path}?${name}=${guess}`);
              // An answer may repeat the guess, and times move on between the two requests.
              return (
                status +
                text
                  .replaceAll(right, '')
                  .replaceAll(wrong, '')
                  .replace(/<time.*?<\/time>|"seenAt":".*?"/g, '')
              );
            };
            if ((await answerTo(right)) !== (await answerTo(wrong))) names.add(name);
          }
        }
      }
    }
    return [...names].sort();
  };

  expect(await telling(viewer, routes, ['/api', ''])).toEqual([]);
  const jobs = routes.filter(([path]) => path === '/jobs');
  expect(await telling(reader, jobs, ['/api'])).toEqual(['containing', 'message', 'messageHash']);
});

test("a viewer's groups of dead jobs do not tell which jobs have the same message", { tags: 'slow' }, async () => {
  const inbox = await startPlanted();
  const countsFor = async (level) =>
    (await (await inbox.as(level)).json('/dead?handler=post')).items.map(({ count }) => count);
  expect({ viewer: await countsFor('viewer'), reader: await countsFor('reader') }).toEqual({
    viewer: [3],
    reader: [2, 1],
  });

  const viewer = await inbox.as('viewer');
  const first = await viewer.json('/dead?limit=1');
  const second = await viewer.json(`/dead?limit=1&cursor=${first.nextCursor}`);
  expect([first, second]).toMatchObject([
    { items: [{ handler: 'post', latestEventKey: 'doc_2', message: null, messageHash: null }] },
    { items: [{ handler: 'file' }], nextCursor: null },
  ]);
});

test('an unexpected error shows its cause to a reader, and not to a viewer', { tags: 'slow' }, async () => {
  const inbox = await startPlanted();
  await inbox.sql(`
    alter table webhook_inbox.audit_subjects rename to subjects_before;
    create view webhook_inbox.audit_subjects as
      select ('${MARKER}' || clock_timestamp())::bigint as subject_id, id as audit_id from webhook_inbox.audit`);
  for (const path of [`/api/events/${inbox.ids.event}`, `/events/${inbox.ids.event}`]) {
    const answerTo = async (level) => {
      const { status, text } = await (await inbox.as(level)).request(path);
      return { status, quotes: text.includes(MARKER) };
    };
    expect({ viewer: await answerTo('viewer'), reader: await answerTo('reader') }).toEqual({
      viewer: { status: 503, quotes: false },
      reader: { status: 503, quotes: true },
    });
  }
});

test('an answer loses the fields that its schema does not name, and a schema that could hide a payload fails', () => {
  const screen = (schema, value) => new Disclosure({}, { name: 'vera', access: 'viewer' }).screen(schema, value);
  const row = z.object({ id: z.string(), note: quoting(z.string()).describe('Wrapped.').optional() });

  expect(screen(z.array(row), [{ id: '1', note: MARKER, added: MARKER }])).toEqual([{ id: '1', note: null }]);
  expect(() => screen(z.object({ extra: z.unknown() }), { extra: MARKER })).toThrow('"extra"');
});

test('the search for a marker finds it in every encoding', () => {
  const encoded = ['', 'a', 'ab'].flatMap((before) =>
    ['utf8', 'hex', 'base64'].map((encoding) => Buffer.from(`${before}${MARKER}z`).toString(encoding)),
  );
  const answers = [...encoded, JSON.stringify(Buffer.from(MARKER)), 'ssn078<mark>05</mark>1120', 'nothing'].map(
    (text) => ({ text }),
  );
  expect(answersHolding(answers, MARKER)).toEqual(answers.slice(0, -1));
});
