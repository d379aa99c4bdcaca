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
    maxWorkers: 2,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
});
