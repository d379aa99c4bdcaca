import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { launchForTest } from '../support/project.js';
import { tempFolder } from '../support/storage.js';
import { examplesOf, linkPackages, PAGES, textOf } from './pages.js';

// A page is a project of its own, since two may declare the same types. The pages on ORMs, frameworks and object
// storage are checked with the real libraries.
test.each(
  PAGES.filter(
    (page) => !/guides\/(orms|frameworks|object-storage)\.md/.test(page) && Object.keys(examplesOf(page)).length > 0,
  ),
)('the examples of %s pass the type check of a new project', async (page) => {
  const examples = examplesOf(page, ...(page.endsWith('testing.md') ? ['docs/guides/write-a-handler.md'] : []));
  const files = Object.entries(examples).map(([name, text]) => [`handlers/${name}`, text]);
  const cwd = tempFolder({
    ...Object.fromEntries(files),
    'tsconfig.json': textOf('templates/tsconfig-template.json'),
  });
  linkPackages(cwd);

  expect(await launchForTest(`${ROOT}node_modules/.bin/tsc`, [], { cwd }).exited).toMatchObject({
    code: 0,
    stdout: '',
  });
});
