// How the dashboard and the commands both put jobs, groups and timelines into words.
import type { EventRecord } from '../store/reports/records.js';
import type { Wait } from '../store/reports/waits.js';
import { formatAge, formatCount, formatTime, plural } from './format.js';
import type { Received } from './sent.js';
import type * as wire from './wire/index.js';

const WAIT_WORDS: Record<Exclude<Wait['reason'], 'timer'>, string> = {
  'not running': 'its handler is not running',
  paused: 'its handler is paused',
  'serial key': 'serial key',
  partition: 'partition',
  'partition rate limit': "its partition's rate limit",
  retry: 'retry',
  deferred: 'its handler asked to wait',
  'crash isolation': 'runs alone after crashes',
  'rate limit': 'rate limit',
};

interface Waiting {
  state: string;
  wait: Wait | null;
  dueAt: Date | string | null;
}

/** Such as "dead" or "pending: serial key". */
export const describeJobState = ({ state, wait }: Waiting): string =>
  wait && wait.reason !== 'timer' ? `${state}: ${WAIT_WORDS[wait.reason]}` : state;

/** Such as "pending: serial key, behind 1799, due 2 min ago". */
export function describeJob(job: Waiting): string {
  const { wait, dueAt } = job;
  const parts = [describeJobState(job), wait?.aheadId && `behind ${wait.aheadId}`, dueAt && `due ${formatAge(dueAt)}`];
  return parts.filter(Boolean).join(', ');
}

/** What became of an event that has no body any more. */
export const describeRemoval = (erasedBy: NonNullable<EventRecord['erasedBy']>) =>
  (
    ({
      retention: 'erased',
      operator: 'erased',
      lost_key: 'erased',
      schedule: 'replaced',
      unschedule: 'called off',
    }) as const
  )[erasedBy];

/** Who removed the body, and whether the event is a timer that will never run. */
export function describeEraser(erasedBy: EventRecord['erasedBy']): {
  erasedBy: string | null;
  withdrawn: string | null;
} {
  if (erasedBy === 'lost_key') return { erasedBy: 'encrypt --give-up, after its key was lost', withdrawn: null };
  if (!erasedBy || describeRemoval(erasedBy) === 'erased') return { erasedBy, withdrawn: null };
  return { erasedBy: null, withdrawn: `${describeRemoval(erasedBy)} by ${erasedBy}(), so it never runs` };
}

/** In place of the jobs of an event that has none. */
export function describeNoJobs(erasedBy: EventRecord['erasedBy']): string {
  const { withdrawn } = describeEraser(erasedBy);
  return withdrawn ? `none: the timer was ${withdrawn}` : 'none';
}

interface Lacking {
  total: number;
  received: number;
  missing: number[];
  partNames: string[] | null;
  held: { index: number }[];
}

/** Such as "7 (held), 9-11", or the names of a join's parts. Empty if nothing is missing. */
export function describeMissing({ total, received, missing, partNames, held }: Lacking): string {
  const isHeld = (index: number) => held.some((each) => each.index === index);
  const runs: [from: number, to: number][] = [];
  for (const index of missing) {
    const last = runs.at(-1);
    if (last?.[1] === index - 1 && !isHeld(index) && !isHeld(index - 1)) last[1] = index;
    else runs.push([index, index]);
  }
  const list = partNames
    ? missing.map((index) => partNames[index])
    : runs.map(([from, to]) => (from < to ? `${from}-${to}` : isHeld(from) ? `${from} (held)` : from));
  const unlisted = total - received - missing.length;
  if (unlisted > 0) return `${list.join(', ')} and ${formatCount(unlisted)} more`;
  return unlisted < 0 && missing[0] === 0 && missing.at(-1) === total
    ? `${list.join(', ')} (only one of 0 and ${total})`
    : list.join(', ');
}

export type Link = Received<typeof wire.Link>;

const LINK_WORDS: Record<Link['by'], string> = {
  match: 'matches',
  ref: 'also names',
  emitted: 'emitted by',
  parent: 'led to',
  conflict: 'conflicts with',
  released: 'released from',
  held: 'released as',
  group: 'for the group',
  about: 'subject of',
};

/** No job emits one of the inbox's own events. */
export const describeLink = ({ by, text }: Link, source?: string) =>
  `${by === 'emitted' && source === 'inbox' ? 'caused by' : LINK_WORDS[by]} ${text}`;

interface Gaps {
  truncated: boolean;
  unindexed: { before: Date | string | null; recent: number } | null;
  unsearched: Received<typeof wire.Timeline>['unsearched'];
}

/** What a timeline may leave out. */
export function describeGaps({ truncated, unindexed, unsearched }: Gaps): string[] {
  const gaps = truncated
    ? [
        "There is more than fits here. Search for one document's id to see all of it, or open a run's event to see what failed.",
      ]
    : [];
  if (unindexed?.before) {
    gaps.push(
      `Deliveries from before ${formatTime(unindexed.before)} are still being indexed, and may be missing here.`,
    );
  }
  if (unindexed?.recent) {
    const count = plural(unindexed.recent, 'newer delivery is', 'newer deliveries are');
    gaps.push(`At least ${count} still being indexed, and may be missing here.`);
  }
  if (unsearched?.unverified) {
    gaps.push(
      `${plural(unsearched.unverified, 'unverified delivery', 'unverified deliveries')} could not be searched. Nothing reads a delivery until a signing key verifies it.`,
    );
  }
  if (unsearched?.erasedBodies) {
    gaps.push(
      'Some bodies were removed by retention or an erasure. Only the id or the dedupe key finds such an event.',
    );
  }
  for (const source of unsearched?.sourcesWithoutRefs ?? []) {
    gaps.push(
      `The source ${source} has no refs(), so its file names and ids are not indexed. Search the bodies instead.`,
    );
  }
  return gaps;
}

export const describeLeftOut = (count: number) =>
  `It also emitted ${plural(count, 'event')} that nothing ties to this document.`;

type Family = Pick<Received<typeof wire.EventDetail>, 'childCount'> & {
  descendants: { total: number; truncated: boolean };
};

/** Such as "Emitted 30 events, and led to 61 in all". */
export function describeDescendants({ childCount, descendants: { total, truncated } }: Family): string {
  const all = `${truncated ? 'more than ' : ''}${formatCount(total)}`;
  if (childCount === 0) return `Led to ${all} ${total === 1 ? 'event' : 'events'}`;
  return `Emitted ${plural(childCount, 'event')}${total > childCount ? `, and led to ${all} in all` : ''}`;
}

export const describeUncounted = (total: number) =>
  `Only the first ${formatCount(total)} are counted and listed. A failure among the others is listed with the dead jobs.`;

export const describeEventState = (state: string) => (state === 'none' ? 'no jobs' : state);
