import { fileURLToPath } from 'node:url';
import { defaultExclude, defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

const source = (path) => fileURLToPath(new URL(`src/${path}`, import.meta.url));

const SLOW_FILES = [
  'test/**/*.slow.test.ts',
  'test/{deployment,soak}/**',
  'test/admin/rows-read.test.ts',
  // Each of their tests starts the command at least once.
  'test/cli/{doctor-url,npx,projects,send,settings}.test.ts',
  'test/docs/{alert-rules,examples}.test.ts',
];

// `npm test` runs in the mode "quick", which leaves out the slow files and single tests with { tags: 'slow' }.
const QUICK = { exclude: [...defaultExclude, ...SLOW_FILES], tagsFilter: ['!slow'] };

/** Vitest starts the largest files first. These files are small but wait long, so they would make the run end late. */
class LongWaitsFirst extends BaseSequencer {
  async sort(files) {
    const waitsLong = ({ moduleId }) => /\/test\/(model|faults)\//.test(moduleId);
    return (await super.sort(files)).toSorted((a, b) => waitsLong(b) - waitsLong(a));
  }
}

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
    tags: [{ name: 'slow', description: 'Needs more than about 5 seconds, or 2 CPU seconds.' }],
    ...(mode === 'quick' && QUICK),
    globalSetup: 'test/support/global-setup.js',
    sequence: { sequencer: LongWaitsFirst },
    // The quick tests mostly wait on processes and databases. The slow tests compute more, and would starve each other.
    maxWorkers: mode === 'quick' ? 8 : 4,
    // A worker imports the source once, for all of its files. So a test must restore any global that it changes.
    isolate: false,
    testTimeout: 90_000,
    hookTimeout: 90_000,
  },
}));
