import * as z from 'zod';
import { messageOf, suggest, throwIfAny, UserError } from '../runtime/user-error.js';
import { INBOX_TYPES, listedTypes, type SourceRegistry } from '../sources/registry.js';
import { toStored } from '../store/db/text.js';
import type { AnyHandler, Handler } from './define.js';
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
  code: Handler;
}

export interface Candidate {
  /** A file's path, or another way to tell the user which one is meant. */
  origin: string;
  defaultName?: string | undefined;
  value: unknown;
}

export type HandlerList = readonly AnyHandler[] | Readonly<Record<string, AnyHandler>>;

// With the default delays between them, these take about a day.
const DEFAULT_MAX_ATTEMPTS = 16;
// setTimeout fires at once for anything longer.
const MAX_TIMER_MS = 2 ** 31 - 1;

const method = z.custom((value) => typeof value === 'function', 'must be a function');
const positive = (max: number) => z.int(`must be a whole number from 1 to ${max}`).min(1).max(max);
const PATTERN_RULE = 'must be an event type such as "portal:extraction", a prefix ending in *, or a list of these';
const NAME_RULE = 'must be 1 to 100 printable characters';

const fields = {
  on: z.preprocess((on) => [on].flat(), z.array(z.string(PATTERN_RULE).regex(TYPE_PATTERN), PATTERN_RULE).min(1)),
  handle: method,
  name: z.string(NAME_RULE).regex(/^\P{C}{1,100}$/u),
  maxAttempts: positive(1_000_000).default(DEFAULT_MAX_ATTEMPTS),
  retryDelayMs: method.optional(),
  timeoutMs: positive(MAX_TIMER_MS).default(5 * 60_000),
  concurrency: positive(10_000).default(10),
  serialKey: method.optional(),
  replayable: z.boolean('must be true or false').default(true),
  setup: method.optional(),
};

function check({ origin, defaultName, value }: Candidate): CheckedHandler {
  if (typeof value !== 'object' || value === null || !('on' in value || 'handle' in value)) {
    throw new UserError(`${origin} is not a handler. It needs: export default defineHandler({ on, handle }).`);
  }
  const code = value as Handler;
  // `replayble: false` must not be ignored, but a handler may keep fields of its own.
  const misspelt = Object.keys(code).flatMap((key) => {
    const hint = key in fields || key.length < 6 ? '' : suggest(key, Object.keys(fields));
    return hint ? [`${key} is not a field of a handler.${hint}`] : [];
  });
  const parsed = z.object(fields).safeParse(Object.create(code, { name: { value: code.name ?? defaultName } }));
  const wrong = parsed.error?.issues.map(({ path, message }) => `${String(path[0])} ${message}.`) ?? [];
  throwIfAny([...wrong, ...misspelt], `The handler in ${origin} has mistakes`);
  try {
    (code as { [CHECK_OPTIONS]?(): void })[CHECK_OPTIONS]?.();
  } catch (error) {
    throw new UserError(`The handler in ${origin} has a mistake: ${messageOf(error)}`);
  }
  const { on, name, maxAttempts, timeoutMs, concurrency, replayable } = parsed.data as NonNullable<typeof parsed.data>;
  return {
    name,
    types: on.map(toStored),
    pattern: toRegExp(on),
    maxAttempts,
    timeoutMs,
    concurrency,
    replayable,
    code,
  };
}

export function checkHandlers(candidates: Candidate[]): CheckedHandler[] {
  const origins = new Map<string, string>();
  return candidates.map((candidate) => {
    const handler = check(candidate);
    const earlier = origins.get(handler.name);
    if (earlier)
      throw new UserError(`${earlier} and ${candidate.origin} are both named "${handler.name}". Rename one.`);
    origins.set(handler.name, candidate.origin);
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

/** A sender may add types, so a name that we do not list is allowed. More often it is a slip. */
export function unlistedTypeWarnings(handlers: CheckedHandler[], registry: SourceRegistry): string[] {
  const listed = [...listedTypes(registry), ...INBOX_TYPES];
  const known = [...listed, ...[...registry.keys()].map((source) => `${source}:`)];
  return handlers.flatMap(({ name, types }) =>
    types
      .filter((type) => !type.startsWith('app:') && !known.some((other) => new RegExp(toRegExp([type])).test(other)))
      .map(
        (type) => `The handler "${name}" subscribes to "${type}", which is not a listed type.${suggest(type, listed)}`,
      ),
  );
}
