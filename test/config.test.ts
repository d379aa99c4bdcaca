import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { SETTING_NAMES, settingRules } from '../src/config.js';
import { ROOT } from './support/child.js';

test("the published types give every setting's real default", () => {
  const declarations = readFileSync(`${ROOT}dist/config.d.ts`, 'utf8');
  const documented = [...declarations.matchAll(/@default '?([\w.]+).*\n\s*\*\/\s*(\w+)\??:/g)];
  const defaults = settingRules.parse({});

  expect(Object.fromEntries(documented.map(([, value, name]) => [name, value]))).toEqual(
    Object.fromEntries(SETTING_NAMES.map((name) => [name, String(defaults[name] ?? 'none')])),
  );
});
