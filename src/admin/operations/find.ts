import * as z from 'zod';
import { DOCUMENT_EXTENSIONS } from '../../sources/file-names.js';
import type { SourceRegistry } from '../../sources/registry.js';
import type { Sql } from '../../store/db/database.js';
import { timeOf } from '../../store/db/ids.js';
import { type Backlog, readBacklog, takeQueued } from '../../store/events/backfill.js';
import { indexStored } from '../../store/events/indexing.js';
import { type AuditRecord, readActionsOn } from '../../store/reports/audit.js';
import { hasErasedBodies } from '../../store/reports/blind-spots.js';
import { type GroupRecord, readGroups, readPartIds, readSystemEvents } from '../../store/reports/groups.js';
import { countUnverified } from '../../store/reports/intake.js';
import { readOwnMentions } from '../../store/reports/mentions.js';
import { type HeldRecord, readEvents, readHeld } from '../../store/reports/records.js';
import { readHeldRelatives, readNamed, readOrigins } from '../../store/reports/relatives.js';
import type { Link } from '../format-timeline.js';
import { Branches } from './branches.js';
import type { Admin } from './context.js';
import { type EventSummary, summarise } from './events.js';
import { idRule } from './filter.js';
import { groupsNamed } from './groups.js';
import { subjectOf } from './links.js';
import { readSenderOutcomes } from './sender-outcomes.js';
import { inReading } from './steps.js';
import { MAX_DELIVERIES, TimelineBuilder } from './timeline-builder.js';
import { unquote } from './typed-text.js';

export type { Link };

const MAX_GROUPS = 20;
/** The other half of a timeline is left for what the parts came from and led to. */
const MAX_JOIN_PARTS = MAX_DELIVERIES / 2;
/** If at most this many deliveries wait for the indexer, `find` indexes them before it searches. */
const MAX_INDEXED_FIRST = 20;

export const findRule = z.strictObject({
  text: z
    .string('must be given once: a file name or an id')
    .max(1_024, 'must be at most 1,024 characters')
    .refine(unquote, 'must not be blank'),
});

export type TimelineItem = { at: Date } & (
  | { kind: 'event'; event: EventSummary; link: Link; senderOutcome: string | null; leftOut: number }
  | { kind: 'held'; held: HeldRecord; link: Link }
  // `subjectIds` are the deliveries of this timeline that it touched.
  | { kind: 'action'; action: AuditRecord; subjectIds: string[] }
);

export interface Timeline {
  /** What was searched for, without the quotes and spaces around it. */
  text: string;
  /** Oldest first. */
  items: TimelineItem[];
  /** Whether there are more deliveries than the 200 that a timeline holds. */
  truncated: boolean;
  groups: GroupRecord[];
  /** Ids that these deliveries share with other documents, such as a run's. Each has a timeline of its own. */
  shared: string[];
  unindexed: Backlog | null;
  /** Set if nothing was found. */
  unsearched: Unsearched | null;
}

/** What may have arrived although no search finds it. */
export interface Unsearched {
  unverified: number;
  erasedBodies: boolean;
  sourcesWithoutRefs: string[];
}

async function readUnsearched(sql: Sql, { registry, settings }: Admin): Promise<Unsearched> {
  return {
    unverified: (await countUnverified(sql, {})).count,
    erasedBodies: await hasErasedBodies(sql, settings.retentionDays),
    sourcesWithoutRefs: [...registry].filter(([, source]) => !source.refs).map(([name]) => name),
  };
}

async function catchUpIndex({ database, registry }: Admin): Promise<Backlog | null> {
  const backlog = await readBacklog(database.admin);
  if (!backlog?.recent || backlog.recent > MAX_INDEXED_FIRST) return backlog;
  await indexStored(database.admin, registry, (sql, sources) => takeQueued(sql, true, sources));
  return readBacklog(database.admin);
}

/** Adds what has this text as its own id or dedupe key, and what that came from. Returns the keys of groups it names. */
async function addNamed(sql: Sql, registry: SourceRegistry, builder: TimelineBuilder, text: string): Promise<string[]> {
  const ids = await readNamed(sql, idRule.safeParse(text).data, [...registry.keys(), 'app', 'inbox'], text);
  if (ids.length === 0) return [];
  const groupKeys: string[] = [];
  for (const id of ids) {
    builder.add(id, { by: 'match', text });
    builder.askedFor.add(id);
  }
  for (const event of await readEvents(sql, ids)) {
    if (event.key) builder.names.add(event.key);
    const subject = await subjectOf(sql, event);
    if (subject?.kind === 'group') groupKeys.push(subject.id);
    else if (subject && builder.add(subject.id, { by: 'about', text: event.id })) builder.askedFor.add(subject.id);
  }
  await builder.addRelatives(builder.ids, (some) => readOrigins(sql, some));
  return groupKeys;
}

/** A sender's parts have their group's id among their refs. A join's parts do not, because an emit writes no refs unless asked to. */
async function addJoinParts(sql: Sql, builder: TimelineBuilder, named: GroupRecord[]): Promise<void> {
  for (const { key, groupId } of named.filter(({ source }) => source === 'app')) {
    const parts = await readPartIds(sql, key, -1, MAX_JOIN_PARTS + 1);
    if (parts.length > MAX_JOIN_PARTS) builder.truncated = true;
    for (const { eventId, otherIds } of parts.slice(0, MAX_JOIN_PARTS))
      for (const id of [eventId, ...otherIds]) builder.add(id, { by: 'match', text: groupId });
  }
}

async function addGroups(sql: Sql, builder: TimelineBuilder, named: GroupRecord[]): Promise<GroupRecord[]> {
  const joined = await readGroups(sql, { memberIds: builder.ids }, MAX_GROUPS);
  const groups = new Map([...named, ...joined].map((group) => [group.key, group]));
  for (const { id, key } of await readSystemEvents(sql, [...groups.keys()], MAX_DELIVERIES)) {
    builder.add(id, { by: 'group', text: groups.get(key)?.groupId as string });
    if (named.some((group) => group.key === key)) builder.askedFor.add(id);
  }
  return [...groups.values()];
}

/** Adds descendants, conflicts and the events of groups, until they lead to nothing new. Returns the groups. */
async function addConsequences(
  sql: Sql,
  builder: TimelineBuilder,
  branches: Branches,
  named: GroupRecord[],
): Promise<GroupRecord[]> {
  const addHeld = (emitterIds: string[]) =>
    builder.addRelatives(builder.ids, (ids) => readHeldRelatives(sql, ids, emitterIds, MAX_DELIVERIES + 1));
  // Groups and conflicts also come before the descendants, because those may fill the timeline.
  let groups = await addGroups(sql, builder, named);
  await addHeld([]);
  for (let size = 0; size < builder.links.size; ) {
    await branches.follow();
    size = builder.links.size;
    await addHeld(builder.ids.filter((id) => !branches.isFork(id)));
    groups = await addGroups(sql, builder, named);
  }
  return groups;
}

async function readItems(
  sql: Sql,
  registry: SourceRegistry,
  { ids, links }: TimelineBuilder,
  { leftOut }: Branches,
): Promise<TimelineItem[]> {
  const items = new Map<string, TimelineItem>();
  const about = (id: string) => ({ at: timeOf(id), link: links.get(id) as Link });
  const events = await summarise(sql, ids);
  const outcomes = await readSenderOutcomes(sql, registry, events);
  for (const event of events) {
    const { id } = event;
    items.set(id, {
      kind: 'event',
      ...about(id),
      event,
      senderOutcome: outcomes.get(id) ?? null,
      leftOut: leftOut.get(id) ?? 0,
    });
  }
  for (const held of await readHeld(sql, ids)) items.set(held.id, { kind: 'held', ...about(held.id), held });
  for (const { subjectId, ...action } of await readActionsOn(sql, ids)) {
    const item = items.get(action.id);
    if (item?.kind === 'action') item.subjectIds.push(subjectId);
    else items.set(action.id, { kind: 'action', at: action.at, action, subjectIds: [subjectId] });
  }
  // Actions take their ids from the same clock and counter.
  return [...items].sort(([a], [b]) => Number(BigInt(a) - BigInt(b))).map(([, item]) => item);
}

async function readTimeline(sql: Sql, admin: Admin, typed: string): Promise<Omit<Timeline, 'unindexed'>> {
  const text = unquote(typed) ?? '';
  const builder = new TimelineBuilder(sql);

  const named = await groupsNamed(sql, text, {}, MAX_GROUPS);
  for (const key of await addNamed(sql, admin.registry, builder, text))
    named.push(...(await readGroups(sql, { key }, 1)));
  await addJoinParts(sql, builder, named);
  const mentions = await readOwnMentions(sql, builder.ids);
  mentions.push(...(await builder.addMatches([text, typed, ...named.map(({ groupId }) => groupId)])));
  // People leave a file's extension off.
  if (builder.links.size === 0)
    mentions.push(...(await builder.addMatches(DOCUMENT_EXTENSIONS.map((each) => `${text}.${each}`))));

  await builder.follow(mentions);
  await builder.addRelatives(builder.ids, (ids) => readOrigins(sql, ids));
  const branches = new Branches(sql, admin.registry, builder);
  const groups = await addConsequences(sql, builder, branches, named);
  const items = await readItems(sql, admin.registry, builder, branches);
  const unsearched = items.length === 0 && groups.length === 0 ? await readUnsearched(sql, admin) : null;
  return { text, items, truncated: builder.truncated, groups, shared: [...builder.shared], unsearched };
}

/** Every event and held delivery about a file name or an id, in time order. */
export async function findTimeline(admin: Admin, { text }: z.output<typeof findRule>): Promise<Timeline> {
  // The backlog is read before the search. Read after it, the backlog could hide a delivery that the search missed.
  const unindexed = await catchUpIndex(admin);
  // Postgres overrates the cost of these queries, and would spend up to a second on compiling them with JIT.
  return { ...(await inReading(admin, (sql) => readTimeline(sql, admin, text))), unindexed };
}
