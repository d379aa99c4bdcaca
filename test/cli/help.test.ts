import { expect, test } from 'vitest';
import { runCli } from '../support/project.js';

test('--help shows the everyday commands first, and every command under a heading', async () => {
  const { stdout } = await runCli(['--help']);
  const [, , , everyday, ...others] = stdout.split('\n\n');

  expect(everyday.match(/^ {0,2}\w+/gm).map((word) => word.trim())).toEqual([
    'Every',
    'serve',
    'send',
    'status',
    'find',
    'show',
    'dead',
    'replay',
  ]);
  expect(others.at(-1).trim()).toMatch(/^Other:\n +help .*$/);
});
