import { createInterface } from 'node:readline';
import { UserError } from '../../runtime/user-error.js';
import { note, type OutputOptions } from '../output.js';

export interface ChangeOptions extends OutputOptions {
  yes?: boolean;
  dryRun?: boolean;
  reason?: string;
}

/** Throws unless the user answers yes. */
export async function confirm(question: string, details: string[] = []): Promise<void> {
  for (const line of details) note(line);
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt: `${question} Go on? [y/N] ` });
  lines.prompt();
  const { value: answer = '' } = await lines[Symbol.asyncIterator]().next();
  lines.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new UserError('Nothing was changed. To skip the question, add --yes.');
}
