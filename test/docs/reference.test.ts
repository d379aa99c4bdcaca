import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { SETTING_NAMES, settingRules, variableOf } from '../../src/config.js';
import { INBOX_TYPES, listedTypes, registryWith } from '../../src/sources/registry.js';
import { ROOT } from '../support/child.js';
import { launchForTest, runCli } from '../support/project.js';
import { tempFolder } from '../support/storage.js';
import { examplesOf, linkPackages, PAGES, textOf } from './pages.js';

const matchesIn = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);

test('the table of settings and .env.example have every setting, with its default', () => {
  const defaults = settingRules.parse({});
  const keys = [...registryWith().values()].map(({ secretEnv }) => [secretEnv, undefined]);
  const expected = Object.fromEntries([
    ...keys,
    ...SETTING_NAMES.map((name) => [variableOf(name), defaults[name]?.toString()]),
  ]);
  const rows = [...textOf('docs/reference/settings.md').matchAll(/^\| `([A-Z_]+)` \|(?: `(.*?)`)?/gm)];

  expect(Object.fromEntries(rows.map(([, name, value]) => [name, value]))).toStrictEqual(expected);
  expect(matchesIn(textOf('.env.example'), /^# ([A-Z_]+)=/gm).sort()).toEqual(
    [...Object.keys(expected), 'DOMAIN', 'POSTGRES_PASSWORD'].sort(),
  );
});

test('the tables of event types have every listed type, and no other', () => {
  const firstCells = matchesIn(textOf('docs/reference/events.md'), /^\|(.*?)\|/gm).join();
  expect(matchesIn(firstCells, /`(\w+:[\w.]+)`/g).sort()).toEqual(
    [...listedTypes(registryWith()), ...INBOX_TYPES].sort(),
  );
});

test('every command is documented', async () => {
  const commands = matchesIn((await runCli(['--help'])).stdout, /^ {2}([a-z-]+) /gm).filter((name) => name !== 'help');
  const firstCells = matchesIn(textOf('docs/reference/commands.md'), /^\|(.*?)\|/gm).join();
  expect(matchesIn(firstCells, /`([a-z][a-z-]*)/g).sort()).toEqual(commands.sort());
});

test('every page is in the README, and every link leads somewhere', () => {
  for (const page of PAGES.slice(1)) expect(textOf('README.md')).toContain(`(${page})`);
  for (const page of PAGES) {
    for (const link of matchesIn(textOf(page), /\]\((?!https:)(.*?)\)/g)) {
      const [file, anchor] = link.split('#');
      const target = file ? join(dirname(page), file) : page;
      expect(existsSync(ROOT + target), `${link} in ${page}`).toBe(true);
      const anchors = matchesIn(textOf(target), /^#+ (.*)/gm).map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
      if (anchor) expect(anchors, `${link} in ${page}`).toContain(anchor);
    }
  }
});

// A page is a project of its own, since two may declare the same types. The ORMs' page is checked with the real libraries.
test.each(PAGES.filter((page) => page !== 'docs/guides/orms.md' && Object.keys(examplesOf(page)).length > 0))(
  'the examples of %s pass the type check of a new project',
  async (page) => {
    const examples = examplesOf(page, ...(page.endsWith('testing.md') ? ['docs/reference/handlers.md'] : []));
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
  },
);
