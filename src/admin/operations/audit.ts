import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { Sql } from '../../store/db/database.js';
import {
  type AuditRecord,
  type AuditStep,
  type Change,
  readActors,
  readAnswers,
  readAudit,
  readStep,
  readTime,
  recordStep,
} from '../../store/reports/audit.js';
import { readReads } from '../../store/reports/reads.js';
import { addOutcomes, emptyOutcome, type Outcome, type Step } from '../outcome.js';
import { badRequest, notFound, Problem } from '../problem.js';
import type { Admin } from './context.js';
import { idRange, idRule, limitRule, textRule, timeRange } from './filter.js';
import { findHandler } from './handler-names.js';
import type { Page } from './search.js';
import { timeRule } from './times.js';

export type { AuditRecord };

export const stampRule = z.object({
  actionId: z
    .guid('must be a UUID')
    .optional()
    .describe('A UUID of yours. A request that is sent again under it changes nothing, and gets the first answer.'),
  seenAt: timeRule.optional().describe('When you looked. What arrived, ended or changed later is left alone.'),
  reason: z
    .string('must be text')
    .trim()
    .max(1_000, 'must be at most 1,000 characters')
    .transform((reason) => reason || undefined)
    .optional()
    .describe('Why, for the audit.'),
});

export interface Stamp extends z.output<typeof stampRule> {
  actor: string;
}

/** The time to give as `seenAt`, for what is read next. */
export const readClock = ({ database }: Admin) => readTime(database.admin);

type Action = Pick<AuditStep, 'action' | 'handler'> & Partial<Pick<AuditStep, 'filter' | 'step'>>;

/** The answer that is on record for this step of the action, if there is one. */
export async function earlierAnswer<Answer>(
  sql: Sql,
  actionId: string,
  { action, handler, filter = {}, step = '' }: Action,
): Promise<Answer | undefined> {
  const earlier = await readStep<Answer>(sql, { actionId, step });
  const isSame = earlier?.action === action && earlier.handler === (handler ?? null);
  if (earlier && !(isSame && isDeepStrictEqual(withoutTimes(earlier.filter), withoutTimes(filter))))
    throw new Problem(409, 'action_id_used', 'That actionId was used for another action. Make a new one for each.');
  return earlier?.answer ?? undefined;
}

/**
 * Makes a change at most once for its action id, and puts it on record in the same transaction. Call it within
 * `inChange`, whose lock makes a repeated request wait for the first request.
 */
export async function onRecord<Answer>(
  sql: Sql,
  { actor, reason, actionId = randomUUID() }: Stamp,
  action: Action,
  work: () => Promise<Change<Answer>>,
): Promise<Answer> {
  const earlier = await earlierAnswer<Answer>(sql, actionId, action);
  if (earlier) return earlier;
  const change = await work();
  await recordStep(sql, { actor, reason, actionId, filter: {}, step: '', ...action }, change);
  return change.answer;
}

/** An age such as 2h gives another time at each request, so times cannot show whether two requests are the same. */
const withoutTimes = ({ since: _since, until: _until, ...rest }: Record<string, string>) => rest;

export const auditListRule = z.strictObject({
  id: idRule.optional(),
  actor: textRule.trim().optional(),
  action: textRule
    .trim()
    .toLowerCase()
    .regex(/^[a-z-]+$/, 'must be the name of a command, or read')
    .optional()
    .describe('The name of a command, or `read`. Reads are listed only if you ask for them here.'),
  handler: textRule.optional(),
  ...timeRange,
  cursor: idRule.optional(),
  limit: limitRule,
});

/** Everyone who has an action or a read on record. */
export async function listActors({ database }: Admin): Promise<string[]> {
  const names = [...(await readActors(database.admin, 'audit')), ...(await readActors(database.admin, 'audit_reads'))];
  return [...new Set(names)].sort();
}

export async function listAudit(
  admin: Admin,
  { id, actor, action, handler, cursor, limit, ...times }: z.output<typeof auditListRule>,
): Promise<Page<AuditRecord>> {
  const { database } = admin;
  if (action === 'read' && handler) throw badRequest('A read has no handler. Filter by actor, id or time.', 'handler');
  const { start, end } = idRange(times);
  const named = handler ? await findHandler(database.admin, handler) : undefined;
  const scope = {
    fromId: String(start),
    toId: cursor && BigInt(cursor) < end ? cursor : String(end),
    handler: named?.storedName,
    handlerNames: named && [named.name, named.storedName, ...named.otherNames],
  };
  const isNamed = (name: string) => name.toLowerCase() === actor?.toLowerCase();
  const actors = actor ? (await listActors(admin)).filter(isNamed) : undefined;
  const read = action === 'read' ? readReads : readAudit;
  const found = await read(database.admin, { ...scope, subjectId: id, actors, action }, limit + 1);
  const items = found.slice(0, limit);
  return { items, nextCursor: found.length > limit ? (items.at(-1)?.id ?? null) : null };
}

/** One record, with the sum of what its steps answered. */
export async function showAction({ database }: Admin, id: string): Promise<{ record: AuditRecord; outcome: Outcome }> {
  const scope = { fromId: id, toId: String(BigInt(id) + 1n) };
  const [record] = [...(await readAudit(database.admin, scope, 1)), ...(await readReads(database.admin, scope, 1))];
  if (!record) throw notFound(`The audit has no record ${id}.`);
  // An erasure also records the parts of a step. Those have no cursor, and their step's answer includes them.
  const steps = (await readAnswers<Step>(database.admin, id)).filter((answer) => 'nextCursor' in answer);
  const sealed = steps.find((step) => step.sealed)?.sealed;
  return { record, outcome: steps.reduce<Outcome>(addOutcomes, { ...emptyOutcome('', record.at), sealed }) };
}
