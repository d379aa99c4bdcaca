// The list of what needs attention. Every entry is a warning, because doctor's exit code judges the set-up: a dead job
// must not stop the deploy that fixes it.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { concernText } from '../../../admin/attention/concern.js';
import { readStatusFrom } from '../../../admin/operations/status.js';
import type { Received } from '../../../admin/sent.js';
import type { Status } from '../../../admin/wire/index.js';
import { messageOf } from '../../../runtime/user-error.js';
import type { Sql } from '../../../store/db/database.js';
import { AdminClient } from '../../client/admin-client.js';
import type { Project } from '../../project/inspect.js';
import { type Finding, ok, warning } from './finding.js';

const findingsOf = (concerns: Parameters<typeof concernText>[0][]): Finding[] =>
  concerns.length > 0 ? concerns.map((concern) => warning(concernText(concern))) : [ok('Nothing needs attention.')];

export async function checkAttention(sql: Sql, project: Project): Promise<Finding[]> {
  const { attention } = await readStatusFrom(sql, { ...project, sourcesWithSigningKey: undefined });
  // That concern is about a running receiver. Doctor has a check of its own for a receiver without handlers.
  return findingsOf(attention.filter(({ kind }) => kind !== 'no_worker'));
}

/** Only one process can open the embedded database, so this asks the service. */
export async function checkEmbeddedAttention({ settings }: Project): Promise<Finding[]> {
  if (!existsSync(join(settings.dataDir, 'postgres'))) return [];
  try {
    return findingsOf((await new AdminClient().get<Received<typeof Status>>('/status')).attention);
  } catch (error) {
    return [warning(`Only the running service can say what needs attention.\n${messageOf(error)}`)];
  }
}
