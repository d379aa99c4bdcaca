import { expect, onTestFinished, test } from 'vitest';
import { ON_POSTGRES } from '../support/storage.js';
import { openLab } from './lab.js';
import { describeFailure, search } from './search.js';

test.runIf(ON_POSTGRES)('every promise holds through random steps', { timeout: 600_000 }, async () => {
  const lab = await openLab(process.env.TEST_DATABASE_URL);
  onTestFinished(lab.close);

  // The command in a failure's text plays that scenario again, and shrinks it.
  // A change of keys makes a scenario much longer, so features.js has the one scenario with such a change.
  const failures = await search(lab, { seed: 1, runs: 9, keys: ['none', 'fixed'], viewerEvery: 5 });
  expect(failures.map((failure) => describeFailure(failure))).toEqual([]);
});
