import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

export default defineConfig({
  resolve: {
    alias: {
      'webhook-inbox/recipes': source('recipes/index.ts'),
      'webhook-inbox/testing': source('testing/index.ts'),
      'webhook-inbox': source('index.ts'),
    },
  },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.js',
    // Most tests wait on processes and databases rather than compute.
    maxWorkers: 6,
    // A worker imports the source once, for all of its files. So a test must restore any global that it changes.
    isolate: false,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
