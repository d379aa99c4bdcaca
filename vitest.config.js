import { fileURLToPath } from 'node:url';
import { defaultExclude, defineConfig } from 'vitest/config';

const source = (path) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

// `npm test` runs in the mode "quick", which leaves these files out.
const SLOW = ['test/**/*.slow.test.ts', 'test/soak/**'];

export default defineConfig(({ mode }) => ({
  resolve: {
    alias: {
      'webhook-inbox/recipes': source('recipes/index.ts'),
      'webhook-inbox/testing': source('testing/index.ts'),
      'webhook-inbox': source('index.ts'),
    },
  },
  test: {
    include: ['test/**/*.test.ts'],
    exclude: [...defaultExclude, ...(mode === 'quick' ? SLOW : [])],
    globalSetup: 'test/support/global-setup.js',
    // Most tests wait on processes and databases rather than compute.
    maxWorkers: 6,
    // A worker imports the source once, for all of its files. So a test must restore any global that it changes.
    isolate: false,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
}));
