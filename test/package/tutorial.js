import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { blocksOf, textOf } from '../docs/pages.js';
import { ROOT } from '../support/child.js';
import { talonicBody } from '../support/sender.js';
import { tempFolder, writeFiles } from '../support/storage.js';
import { sh } from './shell.js';

/** A delivery for the sample handler. */
export const RUN = talonicBody('run.completed', { records: [{ data: { total_amount: 5 } }] });

/** Follows the tutorial's first step, in a folder beside a clone. Returns that folder. */
export async function installAsTheTutorialSays(files) {
  const folder = tempFolder();
  symlinkSync(ROOT, join(folder, 'webhook-inbox'));
  const cwd = join(folder, 'project');
  writeFiles(cwd, files);
  await sh(blocksOf(textOf('docs/start/tutorial.md'), 'sh')[0], cwd);
  return cwd;
}
