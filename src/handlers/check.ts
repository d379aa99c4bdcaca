import * as z from 'zod';
import { tidy } from '../runtime/pasted-text.js';
import { unknownOptions } from '../runtime/unknown-options.js';
import { messageOf, suggest, throwIfAny, UserError } from '../runtime/user-error.js';
import { INBOX_TYPES, listedTypes, type SourceRegistry, suggestType } from '../sources/registry.js';
import { toStored } from '../store/db/text.js';
import { APP_TYPE } from '../store/events/emitted.js';
import type { PartitionLimits } from '../store/jobs/partitions.js';
import { type CronRule, cronProblems, TICK } from './cron.js';
import type { AnyHandler, BatchHandler, Handler, HandlerOptions } from './define.js';
import { TYPE_PATTERN, toRegExp } from './patterns.js';
import { CHECK_OPTIONS } from './recipe-hooks.js';

/** A handler with its defaults filled in. */
export interface CheckedHandler {
  name: string;
  types: string[];
  /** `types` as a regular expression. */
  pattern: string;
  maxAttempts: number;
  timeoutMs: number;
  concurrency: number;
  replayable: boolean;
  formerly: string[];
  rateLimit: HandlerOptions['rateLimit'];
  /** Set if it has `handleBatch`. */
  batchSize: number | undefined;
  hasSerialKey: boolean;
  partition: PartitionLimits | undefined;
  cron: CronRule | undefined;
  code: Handler | BatchHandler;
}

export interface Candidate {
  /** A file's path, or another way to tell the user which one is meant. */
  origin: string;
  defaultName?: string | undefined;
  value: unknown;
}

export type HandlerList = readonly AnyHandler[] | Readonly<Record<string, AnyHandler>>;

// With the default delays between them, these take about a day.
export const DEFAULT_MAX_ATTEMPTS = 16;
const DEFAULT_BATCH_SIZE = 100;
// setTimeout fires at once for anything longer.
const MAX_TIMER_MS = 2 ** 31 - 1;

const method = z.custom((value) => typeof value === 'function', 'must be a function');
const positive = (max: number) => z.int(`must be a whole number from 1 to ${max}`).min(1).max(max);
const PATTERN_RULE = 'must be an event type such as "portal:extraction", a prefix ending in *, or a list of these';
const APP_TYPE_RULE = 'names a type that cannot be emitted. After "app:" come only letters, digits, ".", "-" and "_"';
const canBeEmitted = (type: string) => !type.startsWith('app:') || APP_TYPE.test(type.replace(/\*$/, 'x'));
const TICK_RULE = `cannot name ${TICK}, because only a cron handler gets ticks. In place of on, write cron: '0 2 * * *'`;
const RATE_RULE = 'must be { max, perMs }, two whole numbers above 0, as in { max: 5, perMs: 1000 }';
const nameRule = z.string('must be 1 to 100 printable characters').regex(/^\P{C}{1,100}$/u);
const rateRule = z.strictObject(
  { max: z.int(RATE_RULE).min(1).max(1e9), perMs: z.int(RATE_RULE).min(1).max(1e12) },
  RATE_RULE,
);

const partitionRule = z.object(
  { key: method, concurrency: positive(1_000_000).optional(), rateLimit: rateRule.optional() },
  'must be { key, concurrency, rateLimit }, as in { key: (event) => event.payload.customerId, concurrency: 2 }',
);

const fields = {
  on: z.preprocess(
    (on) => [on].flat(),
    z
      .array(
        z
          .string(PATTERN_RULE)
          .regex(TYPE_PATTERN)
          .refine(canBeEmitted, APP_TYPE_RULE)
          .refine((type) => type !== TICK, TICK_RULE),
        PATTERN_RULE,
      )
      .min(1),
  ),
  cron: z.undefined("cannot go together with on. Keep one of the two, as in { cron: '0 2 * * *', handle }").optional(),
  timeZone: z.undefined('works only with cron').optional(),
  handle: method,
  handleBatch: method.optional(),
  batchSize: positive(10_000).optional(),
  name: nameRule,
  formerly: z.array(nameRule, 'must be a list of earlier names').default([]),
  maxAttempts: positive(1_000_000).default(DEFAULT_MAX_ATTEMPTS),
  retryDelayMs: method.optional(),
  timeoutMs: positive(MAX_TIMER_MS).default(5 * 60_000),
  concurrency: positive(10_000).default(10),
  serialKey: method.optional(),
  partition: partitionRule.optional(),
  replayable: z.boolean('must be true or false').default(true),
  setup: method.optional(),
  rateLimit: rateRule.optional(),
  onError: method.optional(),
};
const singleRule = z.object({
  ...fields,
  batchSize: z.undefined('works only with handleBatch, in place of handle').optional(),
});
const batchRule = z.object({
  ...fields,
  handle: z.undefined('cannot go together with handleBatch. Keep one of the two').optional(),
  partition: z.undefined('cannot go together with handleBatch. Use handle, or remove partition').optional(),
});
const cronRule = singleRule.extend({
  on: z
    .undefined()
    .optional()
    .transform(() => [TICK]),
  cron: z
    .string("must be a cron expression, such as '0 2 * * *'")
    .transform((text) => tidy(text)?.replace(/\s+/g, ' ') ?? ''),
  timeZone: z.string("must be the name of a time zone, such as 'America/New_York'").trim().default('UTC'),
  handleBatch: z.undefined('cannot go together with cron. Use handle').optional(),
});

function ruleFor(code: { on?: unknown; cron?: unknown; handleBatch?: unknown }) {
  if (code.on === undefined && code.cron !== undefined) return cronRule;
  return code.handleBatch === undefined ? singleRule : batchRule;
}

/** A partition's fields are named in full, as in `partition.key`. */
const nameOf = ([field, inner]: PropertyKey[]) =>
  field === 'partition' && inner ? `partition.${String(inner)}` : String(field);

function check({ origin, defaultName, value }: Candidate): CheckedHandler {
  if (typeof value !== 'object' || value === null || !('on' in value || 'cron' in value || 'handle' in value)) {
    throw new UserError(`${origin} is not a handler. It needs: export default defineHandler({ on, handle }).`);
  }
  const code = value as Handler | BatchHandler;
  // `replayble: false` must not be ignored, but a handler may keep fields of its own.
  const misspelt = Object.keys(code).flatMap((key) => {
    const hint = key in fields || key.length < 6 ? '' : suggest(key, Object.keys(fields));
    return hint ? [`${key} is not a field of a handler.${hint}`] : [];
  });
  const parsed = ruleFor(code).safeParse(Object.create(code, { name: { value: code.name ?? defaultName } }));
  const wrong = parsed.error?.issues.map(({ path, message }) => `${nameOf(path)} ${message}.`) ?? [];
  const { cron: expression, timeZone = 'UTC' } = parsed.data ?? {};
  const cron = expression === undefined ? undefined : { expression, timeZone };
  if (code.on === undefined && !('cron' in code))
    wrong.push("To run at set times, write cron: '0 2 * * *' in place of on.");
  if (typeof code.partition === 'object' && code.partition !== null)
    wrong.push(...unknownOptions(code.partition, Object.keys(partitionRule.shape), 'a field of partition'));
  if (cron) wrong.push(...cronProblems(cron));
  if (code.partition && code.serialKey)
    wrong.push(
      'partition cannot go together with serialKey. Keep serialKey if the order matters, and else keep partition.',
    );
  throwIfAny([...wrong, ...misspelt], `The handler in ${origin} has mistakes`);
  try {
    (code as { [CHECK_OPTIONS]?(): void })[CHECK_OPTIONS]?.();
  } catch (error) {
    throw new UserError(`The handler in ${origin} has a mistake: ${messageOf(error)}`);
  }
  const {
    on,
    name,
    formerly,
    maxAttempts,
    timeoutMs,
    concurrency,
    replayable,
    rateLimit,
    partition,
    batchSize = DEFAULT_BATCH_SIZE,
  } = parsed.data as NonNullable<typeof parsed.data>;
  return {
    name,
    formerly,
    types: on.map(toStored),
    pattern: toRegExp(on),
    maxAttempts,
    timeoutMs,
    concurrency,
    replayable,
    rateLimit,
    batchSize: code.handleBatch && batchSize,
    hasSerialKey: code.serialKey !== undefined,
    partition: partition && { concurrency: partition.concurrency, rateLimit: partition.rateLimit },
    cron,
    code,
  };
}

/**
 * Names that differ only in case and punctuation count as one handler, such as `loan-file` from a file and `loanFile`
 * from code.
 */
export const foldName = (name: string) => name.toLowerCase().replace(/[\p{P}\p{Z}]/gu, '');

export function checkHandlers(candidates: Candidate[]): CheckedHandler[] {
  const taken = new Map<string, { candidate: Candidate; name: string }>();
  return candidates.map((candidate) => {
    const handler = check(candidate);
    for (const name of [handler.name, ...handler.formerly]) {
      const earlier = taken.get(foldName(name));
      if (earlier && earlier.candidate !== candidate) {
        const names =
          earlier.name === name
            ? `both named "${name}"`
            : `named "${earlier.name}" and "${name}", which differ only in case and punctuation`;
        throw new UserError(
          `${earlier.candidate.origin} and ${candidate.origin} are or were ${names}. Remove or rename one.`,
        );
      }
      taken.set(foldName(name), { candidate, name });
    }
    return handler;
  });
}

export function checkHandlerList(handlers: HandlerList): CheckedHandler[] {
  return checkHandlers(
    Object.entries(handlers).map(([key, value]) => ({
      origin: `handlers[${key}]`,
      defaultName: Array.isArray(handlers) ? undefined : key,
      value,
    })),
  );
}

/** A handler may keep fields of its own, so an unknown field does not stop the start. */
export function unknownFieldWarnings(handlers: CheckedHandler[]): string[] {
  return handlers.flatMap(({ name, code }) => {
    // A recipe has checked its own options, and has methods of its own.
    const problems = CHECK_OPTIONS in code ? [] : unknownOptions(code, Object.keys(fields), 'a field of a handler');
    return problems.map((problem) => `The handler "${name}" has a field that the inbox ignores: ${problem}`);
  });
}

/**
 * Warns of subscriptions to types that are not listed. They are allowed, since a sender may add types, but are often
 * typos.
 */
export function unlistedTypeWarnings(handlers: CheckedHandler[], registry: SourceRegistry): string[] {
  const listed = [...listedTypes(registry), ...INBOX_TYPES, TICK];
  const known = [...listed, ...[...registry.keys()].map((source) => `${source}:`)];
  // A source that lists no events takes any name.
  const open = [
    'app',
    ...[...registry].filter(([, { events }]) => Object.keys(events).length === 0).map(([name]) => name),
  ];
  return handlers.flatMap(({ name, types }) =>
    types
      .filter(
        (type) =>
          !open.includes(type.split(':')[0] as string) &&
          !known.some((other) => new RegExp(toRegExp([type])).test(other)),
      )
      .map(
        (type) =>
          `The handler "${name}" subscribes to "${type}", which is not a listed type.${suggestType(type, listed)} ` +
          'If the sender does use that name, the handler gets those events.',
      ),
  );
}
