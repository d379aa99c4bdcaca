import { randomUUID } from 'node:crypto';
import * as z from 'zod';
import type { Sql } from '../../store/db/database.js';
import { readTime } from '../../store/reports/audit.js';
import { badRequest, parseInput } from '../problem.js';
import { filterRule } from './filter.js';
import { asOf, type Times } from './times.js';

/** Where a bulk action stands. A cursor carries all of this, so that a client only has to send the cursor back. */
export interface Progress {
  actionId: string;
  seenAt: Date;
  /** The cursor of the listing that selects the action's rows. */
  place: string | undefined;
  /** How many steps have started at this place before. A very large erasure needs several. */
  round: number;
}

interface Start extends Times {
  cursor?: string | undefined;
  actionId?: string | undefined;
  seenAt?: Date | undefined;
}

async function progressOf(sql: Sql, { cursor, actionId, seenAt }: Start): Promise<Progress> {
  if (!cursor)
    return { actionId: actionId ?? randomUUID(), seenAt: seenAt ?? (await readTime(sql)), place: undefined, round: 0 };
  const [, id, ms, round = 0, place] = /^(.{36})_(\d{1,13})(?:r(\d{1,9}))?_(.+)?$/s.exec(cursor) ?? [];
  if (!z.guid().safeParse(id).success) throw badRequest('cursor must come from an earlier step.', 'cursor');
  parseInput(filterRule, { cursor: place });
  return { actionId: id as string, seenAt: new Date(Number(ms)), place, round: Number(round) };
}

/** Where the action stands, and its request as every one of its steps must read it. */
export async function beginStep<Request extends Start>(sql: Sql, asked: Request) {
  const progress = await progressOf(sql, asked);
  return { progress, request: asOf(asked, progress.seenAt) };
}

/** Tells a step from the other steps of its action. */
export const stepNameOf = ({ place = '', round }: Progress) => (round ? `r${round}_${place}` : place);

export const cursorOf = (progress: Progress) =>
  `${progress.actionId}_${progress.seenAt.getTime()}${progress.round ? '' : '_'}${stepNameOf(progress)}`;
