import * as z from 'zod';
import { UserError } from '../../runtime/user-error.js';
import { toStored } from '../db/text.js';

export const MAX_DELAY_MS = 10 * 365 * 86_400_000;
// Every part carries the whole list, so a join with many parts needs a count.
const MAX_NAMES = 1_000;
const EXAMPLE = "group: { kind: 'loan', id: loanId, part: 'fee', of: ['returns', 'fee'] }";

/** An emitted event's place in a join, as `join_parts` takes it. */
export interface JoinPart {
  kind: string;
  id: string;
  index: number;
  total: number;
  names: string[] | undefined;
  timeoutMs: number | undefined;
  /** The timeout events that the emitting call is handling. The join's completion must not cancel their jobs. */
  spared?: string[];
}

const OF_RULE = `must be a list of 1 to ${MAX_NAMES} different names, or a whole number above 0. A run with no rows makes no group`;
const rule = z.strictObject(
  {
    kind: z.string('must be 1 to 180 letters, digits, ".", "-" or "_"').regex(/^[\w.-]{1,180}$/),
    id: z.union([z.string().min(1).max(800), z.int()], 'must be a whole number, or a string of 1 to 800 characters'),
    part: z.unknown().optional(),
    of: z.unknown().refine((of) => ofRule.safeParse(of).success, OF_RULE),
    timeoutMs: z.number('must be above 0, and at most ten years').positive().max(MAX_DELAY_MS).optional(),
  },
  'takes only kind, id, part, of and timeoutMs',
);
const ofRule = z.union([
  z.int().min(1),
  z
    .array(z.string().min(1).max(200))
    .min(1)
    .max(MAX_NAMES)
    .refine((names) => new Set(names).size === names.length),
]);

/** Checks the option `group` of an emit of `type`. */
export function toJoinPart(type: string, group: unknown): JoinPart {
  const { data, error } = rule.safeParse(group);
  if (error) {
    const { path, message } = error.issues[0] as z.core.$ZodIssue;
    throw new UserError(`In the emit of ${type}, ${['group', ...path].join('.')} ${message}. Example: ${EXAMPLE}`);
  }
  const { kind, id, part, timeoutMs } = data;
  const of = data.of as number | string[];
  const [total, names] = typeof of === 'number' ? [of] : [of.length, of];
  const index = names ? names.indexOf(part as string) : Number.isInteger(part) ? (part as number) : -1;
  if (index < 0 || index >= total) {
    const fix = names ? `Use one of: ${names.join(', ')}` : `With of: ${total}, use a number from 0 to ${total - 1}`;
    throw new UserError(`In the emit of ${type}, the part ${JSON.stringify(part)} is not in the group's "of". ${fix}.`);
  }
  return { kind, id: toStored(String(id)), index, total, names: names?.map(toStored), timeoutMs };
}

/** Whether `join_parts` refused a part because its `of` differs from the first part's. An ORM's driver may have thrown the error. */
export const isJoinMismatch = (error: unknown): boolean => (error as { code?: unknown } | null)?.code === 'WI002';
