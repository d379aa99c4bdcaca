import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ON_POSTGRES } from '../support/storage.js';
import { FOUND } from './found.js';
import { openLab } from './lab.js';
import { play } from './play.js';
import { describeFailure, search } from './search.js';

const OPEN = FOUND.filter(({ isOpen }) => isOpen);
const FIXED = FOUND.filter(({ isOpen }) => !isOpen);
const isKnown = ({ invariant }) => OPEN.some((fault) => fault.invariant === invariant);

describe.runIf(ON_POSTGRES)('the model test', { timeout: 600_000 }, () => {
  let lab;
  beforeAll(async () => {
    lab = await openLab(process.env.TEST_DATABASE_URL);
  });
  afterAll(() => lab?.close());

  test('every promise holds through random steps', async () => {
    const failures = await search(lab, { seed: 1, runs: 9 });
    expect(failures.filter((failure) => !isKnown(failure)).map((failure) => describeFailure(failure))).toEqual([]);
  });

  for (const fault of FIXED) {
    test(`promise ${fault.invariant}, ${fault.when}`, async () => {
      expect((await play(lab, fault)).filter((failure) => !isKnown(failure))).toEqual([]);
    });
  }

  for (const fault of OPEN) {
    test(`expected to fail: promise ${fault.invariant}, ${fault.when}`, async () => {
      expect((await play(lab, fault)).map(({ invariant }) => invariant)).toContain(fault.invariant);
    });
  }
});
