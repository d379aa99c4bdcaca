import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatCount, formatTime, plural } from '../../admin/format.js';
import type { CatchUpStep } from '../../admin/operations/catch-up.js';
import type { Sent } from '../../admin/sent.js';
import { UserError } from '../../runtime/user-error.js';
import { AdminClient, ApiError } from '../client/admin-client.js';
import { note, type OutputOptions, printResult } from '../output.js';

export interface CatchUpOptions extends OutputOptions {
  since: string;
  until?: string;
  cursor?: string;
  dryRun?: boolean;
  reason?: string;
}

type Step = Sent<CatchUpStep>;

// Each try counts against a daily quota.
const RETRY_WAITS_MS = [1_000, 5_000, 20_000];
const LONGEST_WAIT_MS = 120_000;
const INDEXING_POLL_MS = 2_000;

async function takeStep(client: AdminClient, request: object): Promise<Step> {
  for (let tries = 0; ; tries++) {
    try {
      return await client.post<CatchUpStep>('/catch-up', request);
    } catch (error) {
      if (!(error instanceof ApiError) || error.code !== 'indexing') throw error;
      if (tries === 0) note('Waiting for the service to index the events that it has stored.');
      await sleep(INDEXING_POLL_MS);
    }
  }
}

const quoted = (text: string) => (/^[\w:.=+/-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`);

function adviceAfter({ since, until, nextCursor, interrupted }: Step, source: string, dryRun?: boolean): string {
  const options = Object.entries({ since, until, cursor: nextCursor }).flatMap(([name, value]) =>
    value ? `--${name} ${quoted(value)}` : [],
  );
  const command = ['webhook-inbox catch-up', source, ...options, ...(dryRun ? ['--dry-run'] : [])].join(' ');
  const when = interrupted?.waitMs
    ? `After ${formatTime(new Date(Date.now() + interrupted.waitMs))}`
    : 'Once that is fixed';
  return `Stopped before the end: ${interrupted?.message}\n${when}, go on with: ${command}`;
}

export async function catchUp(source: string, options: CatchUpOptions): Promise<void> {
  const { json: _, ...request } = options;
  const client = new AdminClient();
  const actionId = randomUUID();
  const total = { checked: 0, count: 0, held: 0, skipped: 0 };
  let failures = 0;
  let step: Step;
  for (;;) {
    step = await takeStep(client, { ...request, source, actionId });
    const { since, until, nextCursor, interrupted } = step;
    if (step.shortened)
      note(`Reaching back only to ${formatTime(since)}: earlier bodies were gone before the upgrade.`);
    for (const name of ['checked', 'count', 'held', 'skipped'] as const) total[name] += step[name];
    if ((nextCursor ?? undefined) !== request.cursor) failures = 0;
    Object.assign(request, { since, until, cursor: nextCursor ?? undefined });
    if (interrupted) {
      const ownWaitMs = RETRY_WAITS_MS[failures++];
      const waitMs = Math.max(interrupted.waitMs ?? 0, ownWaitMs ?? Infinity);
      if (!interrupted.retryable || waitMs > LONGEST_WAIT_MS) break;
      note(`${interrupted.message}\nTrying again in ${Math.ceil(waitMs / 1000)} s.`);
      await sleep(waitMs);
    } else if (nextCursor)
      note(`Checked ${formatCount(total.checked)} so far, and ${formatCount(total.count)} had not come.`);
    else break;
  }

  const { checked, count, held, skipped } = total;
  const { since, nextCursor, interrupted } = step;
  printResult(
    options,
    { ...total, dryRun: options.dryRun, since, nextCursor, interrupted },
    `Checked ${formatCount(checked)} since ${formatTime(since)}. ${options.dryRun ? 'This would make' : 'Made'} ${plural(count, 'event')}.` +
      (skipped > 0 ? ` Skipped ${formatCount(skipped)} that the sender would not have sent here.` : '') +
      (held > 0 ? ` Another ${formatCount(held)} fail the source's schema. See: webhook-inbox held` : ''),
  );
  if (interrupted) throw new UserError(adviceAfter(step, source, options.dryRun));
}
