import { readdirSync, readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';

// The package is not on the registry, so a stranger can publish one under its name. Even `npx --no` asks the registry.
const ASKS_THE_REGISTRY = /\b(npx|npm (exec|x|i|install))( +(?!--offline)--?[\w-]*)* +webhook-inbox(?![\w/.-])/;

test('no command that the inbox prints or documents asks the npm registry for its name', () => {
  const files = ['src', 'templates', 'docs']
    .flatMap((folder) => readdirSync(join(ROOT, folder), { recursive: true, withFileTypes: true }))
    .concat(readdirSync(ROOT, { withFileTypes: true }))
    .filter((entry) => entry.isFile())
    .map(({ parentPath, name }) => join(parentPath, name));
  const asking = files.filter((file) => ASKS_THE_REGISTRY.test(readFileSync(file, 'utf8')));

  expect(files).toContain(join(ROOT, 'README.md'));
  expect(asking.map((file) => relative(ROOT, file))).toEqual([]);
});
