import * as z from 'zod';
import { type GroupRecord, readGroups, readPartIds } from '../../store/reports/groups.js';
import { notFound } from '../problem.js';
import type { Admin } from './context.js';
import { type EventSummary, summarise } from './events.js';
import type { Page } from './search.js';

const PAGE_SIZE = 50;

export const groupListRule = z.strictObject({
  state: z.literal('unfinished', 'must be "unfinished"').optional(),
  cursor: z.templateLiteral([z.int(), '_', z.guid()], 'must come from an earlier answer').optional(),
});

export const groupRule = z.strictObject({
  key: z.guid("must be a group's key"),
  cursor: z.coerce.number().int().default(-1),
});

export interface GroupDetail extends GroupRecord {
  parts: Page<EventSummary & { index: number }>;
}

export async function listGroups(
  { database }: Admin,
  { state, cursor }: z.output<typeof groupListRule>,
): Promise<Page<GroupRecord>> {
  const [micros, key] = cursor?.split('_') ?? [];
  const after = micros && key ? { micros, key } : undefined;
  const groups = await readGroups(database.admin, { unfinished: state === 'unfinished', after }, PAGE_SIZE + 1);
  return {
    items: groups.slice(0, PAGE_SIZE),
    nextCursor: groups.length > PAGE_SIZE ? (groups[PAGE_SIZE - 1]?.cursor ?? null) : null,
  };
}

export async function showGroup(admin: Admin, { key, cursor }: z.output<typeof groupRule>): Promise<GroupDetail> {
  const [group] = await readGroups(admin.database.admin, { key }, 1);
  if (!group) throw notFound(`There is no group ${key}.`);
  const found = await readPartIds(admin.database.admin, key, cursor, PAGE_SIZE + 1);
  const parts = found.slice(0, PAGE_SIZE);
  const events = await summarise(
    admin,
    parts.map(({ eventId }) => eventId),
  );
  const items = parts.map(({ index, eventId }) => ({
    index,
    ...(events.find(({ id }) => id === eventId) as EventSummary),
  }));
  return { ...group, parts: { items, nextCursor: found.length > PAGE_SIZE ? String(parts.at(-1)?.index) : null } };
}
