import { afterAll, beforeAll, describe, test } from 'vitest';
import { ON_POSTGRES } from '../support/storage.js';
import { FEATURES } from './features.js';
import { openLab } from './lab.js';
import { play } from './play.js';

describe.runIf(ON_POSTGRES)('every promise holds', () => {
  let lab;
  beforeAll(async () => {
    lab = await openLab(process.env.TEST_DATABASE_URL);
  });
  afterAll(() => lab?.close());

  for (const [feature, scenario] of Object.entries(FEATURES))
    test.concurrent(`with ${feature}`, { timeout: 240_000 }, async ({ expect }) => {
      expect(await play(lab, scenario)).toEqual([]);
    });
});
