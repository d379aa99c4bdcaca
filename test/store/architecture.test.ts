import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { ROOT } from '../support/child.js';

const read = (path) => readFileSync(ROOT + path, 'utf8');
const namesIn = (text, pattern) => [...text.matchAll(pattern)].map(([, name]) => name).sort();
const section = (heading) => read('docs/internals/architecture.md').split(`## ${heading}\n`)[1].split('\n## ')[0];

test('the architecture page lists every table', () => {
  const rows = section('Tables').slice(section('Tables').indexOf('|'));
  expect(namesIn(rows, /`(\w+)`(?=[ ,])(?<!`find`)/g)).toEqual(
    namesIn(read('schema.sql'), /^create table \w+\.(\w+)/gm),
  );
});

test('the architecture page lists every background loop', () => {
  const files = readdirSync(`${ROOT}src`, { recursive: true }).filter((name) => name.endsWith('.ts'));
  const source = files.map((name) => read(`src/${name}`)).join('\n');
  expect(namesIn(section('Background loops'), /^\| ([a-z ]+) \|/gm)).toEqual(
    namesIn(source, /(?<!\.)repeat\(\s*'([a-z]+ [a-z ]+)'/g),
  );
});
