import { expect, test } from 'vitest';
import { recordStep } from '../../../src/store/reports/audit.js';
import { fetchEverything } from './everything.js';
import { startPlanted, startWithLevels, TOKENS } from './planted.js';

const unescaped = (html) => html.replaceAll('&amp;', '&');

test.each([
  ['viewer', { actions: [], searches: [], note: 'You are a viewer.' }],
  ['reader', { actions: ['export'], searches: ['containing', 'message'], note: 'You are a reader.' }],
])(
  'the dashboard offers a %s only what works, and says who can do the rest',
  { tags: 'slow' },
  async (level, expected) => {
    const inbox = await startPlanted();
    const answers = await fetchEverything(inbox.adminUrl, TOKENS[level]);
    const pages = answers.filter(({ status, text }) => status === 200 && text.startsWith('<!doctype'));
    const found = (pattern) =>
      [...new Set(pages.flatMap(({ text }) => [...text.matchAll(pattern)].map(([, value]) => value)))].sort();

    expect({
      actions: found(/action="\/actions\/(\w+)"/g),
      searches: found(/<input name="(containing|message)"/g),
      note: found(/(You are a \w+\.)/g).join(),
    }).toEqual(expected);
    const visitor = await inbox.as(level);
    const refused = [];
    for (const path of found(/<a href="(\/.*?)"/g))
      if ((await visitor.request(unescaped(path))).status !== 200) refused.push(path);
    expect(refused).toEqual([]);
  },
);

test("a viewer's pages do not call a hidden payload gone, or hidden issues valid", { tags: 'slow' }, async () => {
  const inbox = await startPlanted();
  const viewer = await inbox.as('viewer');
  for (const path of [
    '/held',
    `/held/${inbox.ids.invalid}`,
    `/held/${inbox.ids.conflict}`,
    `/events/${inbox.ids.event}`,
  ]) {
    const { text } = await viewer.request(path);
    expect(text, path).toContain('Only readers and operators can see');
    expect(text, path).not.toMatch(/no longer stored|>Valid<|is valid/);
  }
});

test('the audit says which encryption key was given up', { tags: 'slow' }, async () => {
  const inbox = await startWithLevels();
  const action = {
    actionId: crypto.randomUUID(),
    actor: 'ada',
    action: 'encrypt',
    filter: { giveUp: '1a2b' },
    step: '0',
  };
  await recordStep({ query: inbox.sql }, action, { answer: {}, count: 2, subjectIds: [], finished: true });
  const [{ id }] = await inbox.api.items('/audit');
  const viewer = await inbox.as('viewer');
  for (const path of ['/audit', `/audit/${id}`])
    expect((await viewer.request(path)).text).toMatch(/gave up the encryption key 1a2b, and erased 2 events/i);
});
