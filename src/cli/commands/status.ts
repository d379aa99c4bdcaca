import {
  awaitingNotice,
  conditionOf,
  deadlockNotice,
  formatAge,
  formatCount,
  unservedAdvice,
} from '../../admin/format.js';
import { intakeNotices } from '../../admin/intake-notices.js';
import type { Received } from '../../admin/sent.js';
import type { Status } from '../../admin/wire/index.js';
import { AdminClient } from '../client/admin-client.js';
import { type OutputOptions, print, printJson, printTable } from '../output.js';

export async function status({ json }: OutputOptions): Promise<void> {
  const answer = await new AdminClient().get<Received<typeof Status>>('/status');
  if (json) return printJson(answer);

  const { handlers, sources, intake, awaitingHandlersSince } = answer;
  if (handlers.length === 0) print('No handler has registered.');
  if (handlers.length > 0) {
    printTable(handlers, {
      HANDLER: ({ name }) => name,
      STATE: conditionOf,
      BACKLOG: ({ pending }) => formatCount(pending),
      'OLDEST WAITING': ({ oldestPendingAt }) => oldestPendingAt && formatAge(oldestPendingAt),
      RUNNING: ({ running }) => formatCount(running),
      SCHEDULED: ({ scheduled }) => formatCount(scheduled),
      DEAD: ({ dead }) => formatCount(dead),
    });
  }
  print();
  printTable(sources, {
    SOURCE: ({ name, off }) => (off ? `${name} (no key set)` : name),
    'LAST ACCEPTED': ({ lastAcceptedAt }) => lastAcceptedAt && formatAge(lastAcceptedAt),
    'ACCEPTED IN 24 H': ({ accepted }) => formatCount(accepted),
    HELD: ({ held }) => formatCount(held),
    'REFUSED IN 24 H': ({ refusals }) =>
      Object.entries(refusals)
        .map(([reason, count]) => `${formatCount(count)} ${reason}`)
        .join(', ') || 'none',
  });
  const notices = [
    ...(awaitingHandlersSince ? [awaitingNotice(awaitingHandlersSince)] : []),
    ...intakeNotices(intake),
    ...handlers.flatMap((handler) => deadlockNotice(handler) ?? []),
  ];
  for (const { text, fix } of notices) print(`\n${text}\n${fix}`);
  for (const handler of handlers) if (handler.unserved > 0) print(`\n${unservedAdvice(handler)}`);
}
