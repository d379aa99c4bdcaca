import { concernText } from '../../admin/attention/concern.js';
import { formatAge, formatCount } from '../../admin/format.js';
import { describeCron, describePartitions, describeState } from '../../admin/format-handler.js';
import type { Received } from '../../admin/sent.js';
import type { Status } from '../../admin/wire/index.js';
import { UserError } from '../../runtime/user-error.js';
import { AdminClient } from '../client/admin-client.js';
import { printLabelled } from '../labelled.js';
import { type OutputOptions, print, printJson, printTable } from '../output.js';

export async function status({ json }: OutputOptions): Promise<void> {
  const answer = await new AdminClient().get<Received<typeof Status>>('/status');
  if (json) return printJson(answer);

  const { handlers, sources, attention } = answer;
  if (!attention) throw new UserError('The service is older than this command. Upgrade the service, or add --json.');
  if (handlers.length === 0) print('No handler has registered.');
  if (handlers.length > 0) {
    printTable(handlers, {
      HANDLER: ({ name }) => name,
      STATE: describeState,
      BACKLOG: ({ pending }) => formatCount(pending),
      'OLDEST WAITING': ({ oldestPendingAt }) => oldestPendingAt && formatAge(oldestPendingAt),
      RUNNING: ({ running }) => formatCount(running),
      SCHEDULED: ({ scheduled }) => formatCount(scheduled),
      DEAD: ({ dead }) => formatCount(dead),
    });
  }
  const notes = handlers.flatMap((handler) =>
    [describeCron(handler), describePartitions(handler)].flatMap((text) => (text ? `${handler.name}: ${text}` : [])),
  );
  if (notes.length > 0) print(`\n${notes.join('\n')}`);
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
  print(attention.length > 0 ? '\nNEEDS ATTENTION' : '\nNothing needs attention.');
  for (const concern of attention) printLabelled(concern.level, concernText(concern));
}
