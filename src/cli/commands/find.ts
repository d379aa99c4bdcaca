import type * as z from 'zod';
import { formatIssue, formatTime } from '../../admin/format.js';
import {
  describeGaps,
  describeJob,
  describeLeftOut,
  describeLink,
  describeRemoval,
} from '../../admin/format-timeline.js';
import { describeAudit } from '../../admin/format-verbs.js';
import type { Page } from '../../admin/operations/search.js';
import type { Sent } from '../../admin/sent.js';
import type * as wire from '../../admin/wire/index.js';
import { printable } from '../../telemetry/printable.js';
import { AdminClient } from '../client/admin-client.js';
import { note, type OutputOptions, print, printJson, printTable, progress } from '../output.js';
import { groupColumns } from './groups.js';

type EventSummary = z.output<typeof wire.Event>;
type Held = z.output<typeof wire.Held>;
type Timeline = z.output<typeof wire.Timeline>;
type TimelineItem = Timeline['items'][number];

const MAX_BODIES = 200;
const MAX_CAUSE_LENGTH = 200;

/** One line, such as "post: dead (no such vendor)". */
export function jobLineOf(job: Sent<EventSummary>['jobs'][number]): string {
  const cause = (job.message ?? job.error)?.slice(0, MAX_CAUSE_LENGTH).replace(/\s*\n\s*/g, ' ');
  return `${job.handler}: ${describeJob(job)}${cause ? ` (${cause})` : ''}`;
}

const keyLines = (key: string | null) => (key === null ? [] : [`key: ${printable(key)}`]);

/** A heading, and the lines under it. */
function linesOf(item: Sent<TimelineItem>): string[] {
  if (item.kind === 'action') {
    const { actor, reason } = item.action;
    const details = [`here: ${item.subjectIds.join(', ')}`, ...(reason ? [`reason: ${reason}`] : [])];
    return [`${actor}: ${describeAudit(item.action)}`, ...details];
  }
  if (item.kind === 'held') {
    const { id, source, key, state, reason, issues } = item.held;
    return [
      `${state} ${source} delivery (${reason})  ${id}  ${describeLink(item.link)}`,
      ...keyLines(key),
      ...(issues ?? []).map(formatIssue),
    ];
  }
  const { id, type, key, erasedBy, jobs } = item.event;
  return [
    `${type}${erasedBy ? ` (${describeRemoval(erasedBy)})` : ''}  ${id}  ${describeLink(item.link, item.event.source)}`,
    ...keyLines(key),
    ...(item.senderOutcome ? [`sender's outcome: ${item.senderOutcome}`] : []),
    ...(jobs.length > 0 ? jobs.map(jobLineOf) : ['no jobs']),
    ...(item.leftOut > 0 ? [`${describeLeftOut(item.leftOut)} See: webhook-inbox show ${id}`] : []),
  ];
}

function printItems(items: Sent<TimelineItem>[]): void {
  for (const item of items) {
    const [heading, ...details] = linesOf(item);
    print(printable(`${formatTime(item.at)}  ${heading}`));
    for (const detail of details) print(`    ${detail.replaceAll('\n', '\n      ')}`);
  }
}

async function searchBodies<Item>(client: AdminClient, path: string, containing: string): Promise<Sent<Item>[]> {
  const report = progress();
  const items: Sent<Item>[] = [];
  let cursor: string | undefined;
  do {
    const page = await client.get<Page<Item>>(path, { containing, cursor, limit: String(MAX_BODIES - items.length) });
    items.push(...(page.items as Sent<Item>[]));
    cursor = page.nextCursor ?? undefined;
    if (page.searchedBackTo) report(`Searched back to ${formatTime(page.searchedBackTo)}.`);
  } while (cursor && items.length < MAX_BODIES);
  if (cursor)
    note(`Over ${MAX_BODIES} bodies match. For all of them, run: webhook-inbox ${path.slice(1)} --containing`);
  return items;
}

/** The deliveries that hold the text somewhere and are not in the timeline. */
async function findInBodies(client: AdminClient, { text, items }: Sent<Timeline>): Promise<Sent<TimelineItem>[]> {
  const link = { by: 'match' as const, text };
  const idOf = (item: Sent<TimelineItem>) =>
    item.kind === 'event' ? item.event.id : item.kind === 'held' && item.held.id;
  const told = new Set(items.map(idOf));
  const events = await searchBodies<EventSummary>(client, '/events', text);
  const held = await searchBodies<Held>(client, '/held', text);
  const found = [
    ...events.map((event) => ({
      kind: 'event' as const,
      at: event.receivedAt,
      event,
      link,
      senderOutcome: null,
      leftOut: 0,
    })),
    ...held.map((each) => ({ kind: 'held' as const, at: each.receivedAt, held: each, link })),
  ];
  return found.filter((item) => !told.has(idOf(item))).sort((a, b) => a.at.localeCompare(b.at));
}

export async function find(text: string, { json, bodies }: OutputOptions & { bodies?: boolean }): Promise<void> {
  const client = new AdminClient();
  const timeline = await client.get<Timeline>('/find', { text });
  if (json) return printJson({ ...timeline, inBodies: bodies ? await findInBodies(client, timeline) : undefined });

  printItems(timeline.items);
  if (timeline.groups.length > 0) {
    print();
    printTable(timeline.groups, groupColumns);
  }
  if (timeline.shared.length > 0)
    print(`\nIds that may cover other documents too: ${printable(timeline.shared.join(', '))}`);
  if (timeline.unsearched) note(`No indexed file name or id matches "${printable(timeline.text)}".`);
  for (const gap of describeGaps(timeline)) note(gap);
  if (!bodies) return note('Readers and operators can add --bodies to search every body too. That is slow.');

  const others = await findInBodies(client, timeline);
  if (others.length === 0) return note('No other body has this text.');
  print('\nOther deliveries with this text in their bodies:');
  printItems(others);
}
