import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Sql } from '../../store/db/database.js';
import { readTime } from '../../store/reports/audit.js';
import { badRequest, parseInput } from '../problem.js';
import { filterRule } from './filter.js';

/** Where a bulk action stands. A cursor carries all of this, so that a client only has to send the cursor back. */
export interface Progress {
  actionId: string;
  seenAt: Date;
  /** The cursor of the listing that selects the action's rows. */
  place: string | undefined;
}

interface Start {
  cursor?: string | undefined;
  actionId?: string | undefined;
  seenAt?: Date | undefined;
}

export async function progressOf(sql: Sql, { cursor, actionId, seenAt }: Start): Promise<Progress> {
  if (!cursor) return { actionId: actionId ?? randomUUID(), seenAt: seenAt ?? (await readTime(sql)), place: undefined };
  const [, id, ms, place] = /^(.{36})_(\d{1,13})_(.+)$/s.exec(cursor) ?? [];
  if (!z.guid().safeParse(id).success) throw badRequest('cursor must come from an earlier step.', 'cursor');
  parseInput(filterRule, { cursor: place });
  return { actionId: id as string, seenAt: new Date(Number(ms)), place };
}

export const cursorOf = ({ actionId, seenAt, place }: Progress) => `${actionId}_${seenAt.getTime()}_${place}`;
