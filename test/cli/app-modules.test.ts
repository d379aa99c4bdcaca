import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadModule } from '../../src/cli/project/loader.js';
import { tempFolder } from '../support/storage.js';

const load = (files) => loadModule(join(tempFolder(files), 'handlers/h.ts'));
const manifest = (imports) => JSON.stringify({ type: 'module', imports });
const exporting = (name) => `export const ${name}: string = '${name}';`;

test("a handler can import modules that have import 'server-only'", { tags: 'slow' }, async () => {
  const loaded = await load({
    'package.json': manifest(),
    'node_modules/server-only/index.js': `throw new Error('This is not a server component.');`,
    'node_modules/auth/index.js': `require('server-only'); exports.auth = 'auth';`,
    'lib/typed.ts': `import 'server-only'; ${exporting('typed')}`,
    'lib/plain.js': `import 'server-only'; export const plain = 'plain';`,
    'handlers/h.ts': `import { typed } from '../lib/typed.js'; import { plain } from '../lib/plain.js';
      import { auth } from 'auth';
      export default [typed, plain, auth];`,
  });
  expect(loaded).toEqual(['typed', 'plain', 'auth']);
});

test('server-only need not be installed, as in Next.js', { tags: 'slow' }, async () => {
  expect(await load({ 'handlers/h.ts': `import 'server-only'; export default 'loaded';` })).toBe('loaded');
});

test('imports in package.json lead to the TypeScript file behind a .js file', { tags: 'slow' }, async () => {
  const loaded = await load({
    'package.json': manifest({
      '#exact': './src/exact.js',
      '#lib/*': './src/lib/*.js',
      '#conditional': { browser: './no.js', import: './src/conditional.mjs' },
      '#built/*': './dist/*.js',
    }),
    'tsconfig.json': '{ "compilerOptions": { "rootDir": "src", "outDir": "dist" } }',
    'src/exact.ts': `export { nested as exact } from '#lib/nested'; export const state = {};`,
    'src/lib/nested.ts': exporting('nested'),
    'src/lib/both.ts': exporting('both'),
    'src/lib/both.js': `export const both = 'the .js file';`,
    'src/conditional.mts': exporting('conditional'),
    'src/unbuilt.ts': exporting('unbuilt'),
    'handlers/h.ts': `import { exact, state } from '#exact'; import { state as again } from '../src/exact.js';
      import { both } from '#lib/both'; import { conditional } from '#conditional';
      const { unbuilt } = await import('#built/unbuilt');
      export default { exact, both, conditional, unbuilt, loadedOnce: state === again };`,
  });
  expect(loaded).toEqual({
    exact: 'nested',
    both: 'the .js file',
    conditional: 'conditional',
    unbuilt: 'unbuilt',
    loadedOnce: true,
  });
});

test.each([
  ['#gone', /Cannot find module .*gone\.js/],
  ['#unmapped', /"#unmapped" is not defined in package/],
])('an import of %s, which leads to no file, is reported', { tags: 'slow' }, async (specifier, message) => {
  const files = { 'package.json': manifest({ '#gone': './gone.js' }), 'handlers/h.ts': `import '${specifier}';` };
  await expect(load(files)).rejects.toThrow(message);
});
