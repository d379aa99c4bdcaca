import { expect, test } from 'vitest';
import { followPage } from './follow.js';
import { blocksOf, PAGES, textOf } from './pages.js';

// Other files follow these pages, and check their results too.
const FOLLOWED_ELSEWHERE = ['README.md', 'docs/guides/alerts.md'];
const withCurl = PAGES.filter((page) => /\bcurl /.test(textOf(page)));

test('every curl command is in a block that is run', () => {
  const count = (text) => text.match(/\bcurl /g)?.length;
  for (const page of withCurl) expect(count(blocksOf(textOf(page), 'sh').join()), page).toBe(count(textOf(page)));
});

// followPage compares each command's exit code and output with the page.
test.each(withCurl.filter((page) => !FOLLOWED_ELSEWHERE.includes(page)))(
  'the curl commands of %s work as shown',
  async (page) => {
    await followPage(page);
  },
);
