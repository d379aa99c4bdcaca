import { describe, expect, test } from 'vitest';
import { ROOT } from '../support/child.js';
import { launchForTest } from '../support/project.js';
import { CAN_START_POSTGRES } from '../support/storage.js';

const soak = (flags) => launchForTest(process.execPath, [`${ROOT}test/soak/load.js`, ...flags.split(' ')]).exited;

describe.runIf(CAN_START_POSTGRES)('a short soak', { timeout: 600_000 }, () => {
  test('loses and doubles nothing', async () => {
    expect(await soak('--events 12000 --kills 6 --freezes 2 --crashes 1')).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('\n0 lost, 0 doubled'),
    });
  });

  test('counts losses when the answer comes before the commit', async () => {
    const result = await soak('--events 4000 --kills 2 --freezes 0 --crashes 1 --sabotage early-answer');
    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/\n[1-9]\d* lost/) });
  });

  test('counts doubles when claims are not checked', async () => {
    const result = await soak('--events 8000 --kills 0 --freezes 4 --crashes 0 --sabotage claim-check');
    expect(result).toMatchObject({ code: 1, stdout: expect.stringMatching(/, [1-9]\d* doubled/) });
  });
});
