import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { matchesIn, PAGES, textOf } from './pages.js';

const withoutCode = (page) => textOf(page).replace(/^```.*?^```/gms, '');

const anchorsOf = (page) =>
  matchesIn(withoutCode(page), /^#+ (.*)/gm).map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isBroken(target) {
  const [file, anchor] = target.split('#');
  return !existsSync(ROOT + file) || (anchor !== undefined && !anchorsOf(file).includes(anchor));
}

test('the index lists every page', () => {
  const listed = matchesIn(textOf('docs/README.md'), /^\| \[.*?\]\((.*?)\)/gm).map((link) => `docs/${link}`);
  expect(listed.sort()).toEqual(PAGES.filter((page) => !page.endsWith('README.md')).sort());
});

test('every link in a page leads to a file and a heading', () => {
  const broken = [...PAGES, 'CHANGELOG.md', 'CONTRIBUTING.md', 'SECURITY.md'].flatMap((page) =>
    matchesIn(withoutCode(page), /\]\((?!https:)(.*?)\)/g)
      .filter((link) => isBroken(link.startsWith('#') ? page + link : join(dirname(page), link)))
      .map((link) => `${link} in ${page}`),
  );
  expect(broken).toEqual([]);
});

test.runIf(existsSync(`${ROOT}.git`))('every page that a message, a comment or another file names exists', () => {
  const pattern = String.raw`\bdocs/[A-Za-z/-]+\.(md|yml|json|png)(#[a-z0-9-]+)?`;
  const found = execFileSync('git', ['grep', '-oIE', pattern], { cwd: ROOT, encoding: 'utf8' }).trim().split('\n');
  expect(found.filter((line) => isBroken(line.split(':')[1]))).toEqual([]);
});
