import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ON_POSTGRES } from '../support/storage.js';
import { FOUND } from './found.js';
import { openLab } from './lab.js';
import { hasFault, play } from './play.js';

describe.runIf(ON_POSTGRES)('a scenario that the model test found', () => {
  let lab;
  beforeAll(async () => {
    lab = await openLab(process.env.TEST_DATABASE_URL);
  });
  afterAll(() => lab?.close());

  for (const scenario of FOUND) {
    const { invariant, when, isOpen } = scenario;
    const name = `${isOpen ? 'still breaks' : 'keeps'} promise ${invariant}, ${when}`;
    const isSlow = hasFault(scenario) || scenario.steps.some((step) => step.do === 'wait');
    test(name, { tags: isSlow ? ['slow'] : [] }, async () => {
      expect(await play(lab, scenario)).toMatchObject(isOpen ? [{ invariant }] : []);
    });
  }
});
