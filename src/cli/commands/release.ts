import { describeRelease, formatIssue } from '../../admin/format.js';
import type { Release } from '../../admin/operations/held.js';
import { AdminClient, ApiError } from '../client/admin-client.js';
import { type OutputOptions, printResult } from '../output.js';

type Result = Release | { status: 'refused'; message: string };

function describe(result: Result): string {
  if (result.status === 'refused') return result.message;
  const issues = result.status === 'held' ? result.issues.map((issue) => `\n  ${formatIssue(issue)}`) : [];
  return describeRelease(result) + issues.join('');
}

export async function release(ids: string[], options: OutputOptions & { force?: boolean }): Promise<void> {
  const client = new AdminClient();
  const items: (Result & { id: string })[] = [];
  for (const id of ids) {
    const result = await client
      .post<Release>(`/held/${encodeURIComponent(id)}/release`, { force: options.force })
      .catch((error) => {
        if (!(error instanceof ApiError)) throw error;
        return {
          status: 'refused',
          message: error.message + (error.code === 'not_replayable' ? ' Add --force.' : ''),
        } as const;
      });
    items.push({ id, ...result });
    if (result.status !== 'accepted' && result.status !== 'duplicate') process.exitCode = 1;
  }
  printResult(options, { items }, items.map((item) => `${item.id}: ${describe(item)}`).join('\n'));
}
