import { cpSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/child.js';

/** Faults to build into a copy of the product, to show that the soak notices them. */
export const SABOTAGE = {
  'claim-check': [
    ['dist/generated/sql.js', 'serial_handlers) < cardinality(event_ids) then', 'serial_handlers) < 0 then'],
    ['dist/worker/recovery/lease-renewal.js', 'job.attempt?.lose(true)', 'job'],
  ],
  'early-answer': [
    [
      'dist/intake/receiver.js',
      'await writer.add(delivery)',
      "(writer.add(delivery).catch(() => {}), { status: 'accepted' })",
    ],
  ],
};

/** Returns the copy's command. */
export function sabotagedCopy(name, folder) {
  for (const part of ['dist', 'package.json']) cpSync(join(ROOT, part), join(folder, part), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(folder, 'node_modules'));
  for (const [file, right, wrong] of SABOTAGE[name]) {
    const text = readFileSync(join(folder, file), 'utf8');
    if (!text.includes(right)) throw new Error(`${file} no longer has the text to replace: ${right}`);
    writeFileSync(join(folder, file), text.replace(right, wrong));
  }
  return join(folder, 'dist/cli/main.js');
}
