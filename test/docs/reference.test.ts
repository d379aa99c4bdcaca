import { expect, onTestFinished, test, vi } from 'vitest';
import { SETTING_NAMES, settingRules, variableOf } from '../../src/config.js';
import { defaultRetryDelayMs } from '../../src/handlers/retry-delay.js';
import { INBOX_TYPES, listedTypes, registryWith } from '../../src/sources/registry.js';
import { runCli } from '../support/project.js';
import { blocksOf, matchesIn, PAGES, textOf } from './pages.js';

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
  const tables = [
    textOf('docs/senders/portal.md'),
    textOf('docs/senders/talonic.md'),
    textOf('docs/reference/events.md').split("## The inbox's own")[1],
  ];
  const firstCells = matchesIn(tables.join('\n'), /^\|(.*?)\|/gm).join();
  expect(matchesIn(firstCells, /`(\w+:[\w.]+)`/g).sort()).toEqual(
    [...listedTypes(registryWith()), ...INBOX_TYPES].sort(),
  );
});

test('every command is documented', async () => {
  const commands = matchesIn((await runCli(['--help'])).stdout, /^ {2}([a-z-]+) /gm).filter((name) => name !== 'help');
  const firstCells = matchesIn(textOf('docs/reference/commands.md').split('### How')[0], /^\|(.*?)\|/gm).join();
  expect(matchesIn(firstCells, /`([a-z][a-z-]*)/g).sort()).toEqual(commands.sort());
});

test('the table of retry delays has the default delays and their sums', () => {
  const random = vi.spyOn(Math, 'random').mockReturnValue(0.5);
  onTestFinished(() => random.mockRestore());
  const msOf = (cell) =>
    [...cell.matchAll(/(\d+) (\w+)/g)].reduce(
      (sum, [, n, unit]) => sum + n * { s: 1000, min: 60_000, h: 3_600_000 }[unit],
      0,
    );
  const rows = [...textOf('docs/reference/handlers.md').matchAll(/^\| (\d+) \| (.*) \| (.*) \|$/gm)];
  const delays = Array.from({ length: 15 }, (_, at) => defaultRetryDelayMs(at + 1));

  expect(
    rows.map(([, attempt, delay, total]) => ({ attempt: Number(attempt), delay: msOf(delay), total: msOf(total) })),
  ).toEqual(
    delays.map((delay, at) => ({
      attempt: at + 1,
      delay,
      total: delays.slice(0, at + 1).reduce((sum, each) => sum + each),
    })),
  );
});

// A reader pastes examples from several pages into one project. `create table if not exists` would then keep the first
// table, and an insert without column names would put its values into that table's columns.
test('examples name the columns that they insert, and no two examples give one table different columns', () => {
  const code = [textOf('templates/save-invoices.ts'), ...PAGES.flatMap((page) => blocksOf(textOf(page), 'ts'))];
  const definitions = matchesIn(code.join(), /create table if not exists (\w+ \((?:[^()]|\([^()]*\))*\))/g);
  const names = [...new Set(definitions.map((text) => text.replace(/\s/g, '')))].map((text) => text.split('(')[0]);

  expect(names).toContain('sample_invoices');
  expect(names).toEqual([...new Set(names)]);
  expect(code.join().match(/insert into \w+ (?!\().*/g)).toBeNull();
});
