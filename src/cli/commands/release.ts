import { formatIssue } from '../../admin/format.js';
import { describeRelease } from '../../admin/format-verbs.js';
import type { Release } from '../../admin/operations/verbs/release.js';
import { UserError } from '../../runtime/user-error.js';
import { AdminClient } from '../client/admin-client.js';
import { printResult } from '../output.js';
import { type BulkOptions, bulk, withForceHint } from './bulk.js';

type Result = Release | { status: 'refused'; message: string };

function describe(result: Result): string {
  if (result.status === 'refused') return result.message;
  const issues = result.status === 'held' ? (result.issues ?? []).map((issue) => `\n  ${formatIssue(issue)}`) : [];
  return describeRelease(result) + issues.join('');
}

/** Ids are released one by one, and without a question. Without any, it is a bulk action like the others. */
export async function release(ids: string[], options: BulkOptions): Promise<void> {
  const { json: _json, yes: _yes, dryRun, force, reason, ...filters } = options;
  const narrowed = dryRun || Object.keys(filters).length > 0;
  if (ids.length === 0 || (narrowed && ids.length === 1)) return bulk('release', ids[0], options);
  if (narrowed) throw new UserError('With filters or --dry-run, give one id or none.');

  const client = new AdminClient();
  const items: (Result & { id: string })[] = [];
  // In order of arrival, and each once: a second release of an invalid delivery could release a conflict unseen.
  for (const id of [...new Set(ids)].sort()) {
    const result = await client
      .post<Release>(`/held/${encodeURIComponent(id)}/release`, { force, reason })
      .catch((error) => {
        if (!(error instanceof UserError)) throw error;
        return { status: 'refused', message: withForceHint(error.message) } as const;
      });
    items.push({ id, ...result });
    if (result.status !== 'accepted' && result.status !== 'duplicate') process.exitCode = 1;
  }
  printResult(options, { items }, items.map((item) => `${item.id}: ${describe(item)}`).join('\n'));
}
