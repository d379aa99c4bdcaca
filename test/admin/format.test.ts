import { expect, test } from 'vitest';
import { formatAge } from '../../src/admin/format.ts';
import { describeEraser } from '../../src/admin/format-timeline.ts';

test('a timer shows its full delay just after it was set, and an age never shows more than has passed', () => {
  const almostThreeDays = 3 * 86_400_000 - 5_000;
  expect(formatAge(new Date(Date.now() + almostThreeDays))).toBe('in 3 days');
  expect(formatAge(new Date(Date.now() - almostThreeDays))).toBe('2 days ago');
});

test('an event that lost its body with its key names the command that erased it', () => {
  expect(describeEraser('lost_key')).toEqual({
    erasedBy: 'encrypt --give-up, after its key was lost',
    withdrawn: null,
  });
});
