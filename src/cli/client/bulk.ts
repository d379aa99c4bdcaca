import { createInterface } from 'node:readline';
import { formatCount } from '../../admin/format.js';
import type { Step } from '../../admin/operations/bulk.js';
import { runSteps } from '../../admin/operations/run-steps.js';
import { UserError } from '../../runtime/user-error.js';
import { type OutputOptions, printResult, progress } from '../output.js';
import { AdminClient } from './admin-client.js';
import type { Filters } from './listing.js';

export interface BulkOptions extends Filters, OutputOptions {
  yes?: boolean;
  dryRun?: boolean;
}

interface BulkWork {
  path: string;
  /** Such as "replay" and "Replayed". */
  verb: string;
  past: string;
  describe(count: number): string;
}

async function agrees(question: string): Promise<boolean> {
  const lines = createInterface({ input: process.stdin, output: process.stderr, prompt: `${question} [y/N] ` });
  lines.prompt();
  for await (const line of lines) {
    lines.close();
    return /^y(es)?$/i.test(line.trim());
  }
  return false;
}

/** Counts, asks, and then does the work in steps. */
export async function runBulk(
  { path, verb, past, describe }: BulkWork,
  id: string | undefined,
  options: BulkOptions,
): Promise<void> {
  const { json: _, yes, dryRun, ...filters } = options;
  const client = new AdminClient();
  const report = progress();
  const run = (counting: boolean, from?: string) =>
    runSteps(
      (cursor) => client.post<Step>(path, { ...filters, id, cursor, dryRun: counting }),
      from,
      (count) => report(`${counting ? 'Found' : past} ${formatCount(count)} so far.`),
    );

  const found = yes && !dryRun ? undefined : await run(true);
  if (found && dryRun)
    return printResult(options, { count: found.count, dryRun }, `This would ${verb} ${describe(found.count)}.`);
  if (found?.count && !(await agrees(`This will ${verb} ${describe(found.count)}. Go on?`))) {
    throw new UserError('Nothing was changed. To skip the question, add --yes.');
  }
  const count = found?.count === 0 ? 0 : (await run(false, found?.startCursor)).count;
  if (count === 0 && id)
    throw new UserError(`There is nothing to ${verb} under the id ${id}. See: webhook-inbox show ${id}`);
  printResult(options, { count }, count === 0 ? `There is nothing to ${verb}.` : `${past} ${describe(count)}.`);
}
