// Work that has stopped between two steps, with no job to show for it.
import { suggest } from '../../runtime/user-error.js';
import { RECENT_DAYS, type TimedOutGroups, type UnhandledType } from '../../store/reports/stalled.js';
import { commandLine } from '../command-line.js';
import { plural } from '../format.js';
import { type Concern, sinceText } from './concern.js';
import type { Findings } from './findings.js';

function timedOut({ source, type, count, since }: TimedOutGroups): Concern {
  return {
    kind: 'timed_out',
    level: 'warning',
    source,
    type,
    since,
    text: `${source} has ${plural(count, 'group')} that timed out with parts missing${sinceText(since)}.${type ? ` No handler subscribes to ${type}.` : ''}`,
    fix: `See which parts are missing, and have them sent again. A group leaves this list when it is complete, or ${RECENT_DAYS} days after its timeout.`,
    command: commandLine('groups', '--state', 'unfinished'),
  };
}

function unhandled({ type, since }: UnhandledType, subscribed: string[]): Concern {
  return {
    kind: 'unhandled',
    level: 'warning',
    type,
    since,
    text: `${type} has been emitted${sinceText(since)}, and no handler subscribes to it.${suggest(type, subscribed)}`,
    fix: 'Correct the type in the emit, or in the "on" of a handler. To give that handler the earlier events, run: webhook-inbox replay --state missed --handler <name>',
  };
}

export function workflowConcerns({ timedOutGroups, unhandledTypes, handlers }: Findings): Concern[] {
  const subscribed = handlers.flatMap(({ types }) => types.filter((type) => type.startsWith('app:')));
  return [...timedOutGroups.map(timedOut), ...unhandledTypes.map((type) => unhandled(type, subscribed))];
}
