import { expect, test } from 'vitest';
import { fetchEverything } from './everything.js';
import { startPlanted, TOKENS } from './planted.js';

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
