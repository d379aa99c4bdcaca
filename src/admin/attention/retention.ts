// Personal data that stays longer than the operator has asked for.
import { commandLine } from '../command-line.js';
import { plural } from '../format.js';
import { agoText, type Concern } from './concern.js';
import type { Findings } from './findings.js';

export function retentionConcern({ retention }: Findings): Concern | undefined {
  if (!retention?.oldestSparedAt) return undefined;
  const { days, sparedBodies, truncated, oldestSparedAt } = retention;
  return {
    kind: 'spared',
    level: 'warning',
    since: new Date(oldestSparedAt.getTime() + days * 86_400_000),
    text: `Dead jobs keep ${truncated ? 'at least ' : ''}${plural(sparedBodies, 'body', 'bodies')} past the retention of ${plural(days, 'day')}. The oldest body arrived ${agoText(oldestSparedAt)}.`,
    fix: 'Replay the dead jobs, or dismiss them. Retention then removes those bodies within ten minutes.',
    command: commandLine('dead'),
  };
}
