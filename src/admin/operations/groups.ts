import * as z from 'zod';
import type { Sql } from '../../store/db/database.js';
import {
  type GroupRecord,
  type GroupScope,
  readGroups,
  readPartIds,
  readSystemEvents,
} from '../../store/reports/groups.js';
import { notFound } from '../problem.js';
import type { Admin } from './context.js';
import { type EventSummary, summarise } from './events.js';
import { limitRule } from './filter.js';
import type { Page } from './search.js';
import { unquote } from './typed-text.js';

const PAGE_SIZE = 50;

export const groupListRule = z.strictObject({
  state: z.literal('unfinished', 'must be "unfinished"').optional(),
  id: z.string('must be given once, as text').optional(),
  limit: limitRule,
  cursor: z.templateLiteral([z.int(), '_', z.guid()], 'must come from an earlier answer').optional(),
});

export const groupRule = z.strictObject({
  key: z.guid("must be a group's key"),
  cursor: z.coerce.number().int().default(-1),
});

export interface GroupDetail extends GroupRecord {
  parts: Page<EventSummary & { index: number; otherIds: string[] }>;
  /** The events that the inbox made for the group, newest first. */
  announcements: EventSummary[];
}

/** The groups that a person means by this text: a sender's id for one, or the inbox's key. */
export async function groupsNamed(sql: Sql, typed: string, scope: GroupScope, limit: number) {
  const text = unquote(typed);
  const groups = await readGroups(sql, { ...scope, groupId: text }, limit);
  if (groups.length > 0 || !z.guid().safeParse(text).success) return groups;
  return readGroups(sql, { ...scope, key: text }, limit);
}

export async function listGroups(
  { database }: Admin,
  { state, id = '', limit, cursor }: z.output<typeof groupListRule>,
): Promise<Page<GroupRecord>> {
  const [micros, key] = cursor?.split('_') ?? [];
  const after = micros && key ? { micros, key } : undefined;
  const groups = await groupsNamed(database.admin, id, { unfinished: state === 'unfinished', after }, limit + 1);
  return {
    items: groups.slice(0, limit),
    nextCursor: groups.length > limit ? (groups[limit - 1]?.cursor ?? null) : null,
  };
}

export async function showGroup(admin: Admin, { key, cursor }: z.output<typeof groupRule>): Promise<GroupDetail> {
  const sql = admin.database.admin;
  const [group] = await readGroups(sql, { key }, 1);
  if (!group) throw notFound(`There is no group ${key}.`);
  const found = await readPartIds(sql, key, cursor, PAGE_SIZE + 1);
  const parts = found.slice(0, PAGE_SIZE);
  const systemIds = (await readSystemEvents(sql, [key], PAGE_SIZE)).map(({ id }) => id);
  const events = await summarise(sql, [...parts.map(({ eventId }) => eventId), ...systemIds]);
  const items = parts.map(({ eventId, ...place }) => ({
    ...place,
    ...(events.find(({ id }) => id === eventId) as EventSummary),
  }));
  return {
    ...group,
    parts: { items, nextCursor: found.length > PAGE_SIZE ? String(parts.at(-1)?.index) : null },
    announcements: events.filter(({ id }) => systemIds.includes(id)),
  };
}
