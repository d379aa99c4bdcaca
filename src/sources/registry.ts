import * as z from 'zod';
import { suggest, throwIfAny, UserError } from '../runtime/user-error.js';
import type { Source } from './define.js';
import { isSchema } from './issue-limit.js';
import { KEY_FORMAT_NAMES } from './key-formats.js';
import { portal } from './portal/index.js';
import { talonic } from './talonic/index.js';

export type SourceRegistry = ReadonlyMap<string, Source>;

const method = (fix: string) => z.custom((value) => typeof value === 'function', fix);
const schema = z.custom(isSchema, 'must be a zod 4 schema');
const variable = z
  .string('must name the variable that holds the key')
  .regex(/^\w+$/, 'must name a variable, not hold the key');
const optionalMethod = method('must be a function').optional();

const sourceRule = z.strictObject(
  {
    secretEnv: variable,
    urlTokenEnv: variable.optional(),
    keyHelp: z.string().optional(),
    quietMs: z.int('must be a whole number of milliseconds').min(1000, 'must be at least 1000, a second').optional(),
    forms: z.boolean().optional(),
    answer: z
      .strictObject({
        status: z.int().min(200, 'must be a 2xx').max(299, 'must be a 2xx').optional(),
        body: z.string().optional(),
        headers: z.record(z.string(), z.string()).optional(),
      })
      .optional(),
    signature: z.object(
      {
        read: method('must be a function'),
        key: z
          .union(
            [z.enum(KEY_FORMAT_NAMES), z.object({ decode: method('must be a function') })],
            `must be one of ${KEY_FORMAT_NAMES.join(', ')}, or { form, decode, make }`,
          )
          .optional(),
        hash: z.enum(['sha1', 'sha256', 'sha512'], 'must be sha1, sha256 or sha512').optional(),
        toleranceMs: z.number('must be a number of milliseconds').positive('must be above 0').optional(),
      },
      "must be a scheme, such as hexSignature('x-signature')",
    ),
    headers: z.array(z.string()).optional(),
    envelope: schema,
    events: z.record(z.string(), schema, 'must map event names to zod schemas'),
    typeOf: method("must be a function that returns the event's name"),
    dedupeKey: method("must be a function that returns the event's id"),
    contentOf: optionalMethod,
    dedupeBy: optionalMethod,
    catchUp: z.object({ event: z.string(), idOf: optionalMethod.unwrap(), list: optionalMethod.unwrap() }).optional(),
    refs: optionalMethod,
    groups: optionalMethod,
    handshake: optionalMethod,
    urlCheck: optionalMethod,
    sample: optionalMethod,
    sampleBody: optionalMethod,
    sampleHeaders: optionalMethod,
  },
  { error: (issue) => (issue.code === 'invalid_type' ? 'export default defineSource({ … })' : undefined) },
);

const APP_IS_TAKEN =
  'A source cannot be named "app": that is now the source of emitted events. Rename its module or its entry in ' +
  '`sources`, change "app:" in its handlers\' `on` to match, and give the sender the new URL. Let its jobs finish first.';

/** The built-in sources, with the user's own added or put in their place. */
export function registryWith(own: Record<string, unknown> = {}): SourceRegistry {
  const registry = new Map<string, Source>([
    ['portal', portal()],
    ['talonic', talonic()],
  ]);
  for (const [name, source] of Object.entries(own)) {
    if (name === 'app') throw new UserError(APP_IS_TAKEN);
    if (name === 'inbox' || !/^[\w-]{1,64}$/.test(name)) {
      throw new UserError(`A source cannot be named "${name}". Use letters, digits, - and _, and not "inbox".`);
    }
    const issues = sourceRule.safeParse(source).error?.issues ?? [];
    throwIfAny(
      issues.map(({ path, message }) => `${path.join('.')} ${message}`.trim()),
      `The source "${name}" has mistakes`,
    );
    registry.set(name, source as Source);
  }
  return registry;
}

export const INBOX_TYPES = [
  'inbox:group.complete',
  'inbox:group.changed',
  'inbox:group.incomplete',
  'inbox:job.dead',
  'inbox:handler.failing',
  'inbox:delivery.held',
  'inbox:source.rejecting',
  'inbox:source.silent',
] as const;

// Our lists fall behind the senders', and a real name is often a few letters from another: customers/enable is not a
// misspelling of customers/delete. So only a name that is this near is suggested.
const MAX_TYPO_DISTANCE = 2;

/** ` Did you mean "…"?` for an event type that looks misspelt, or else nothing. */
export const suggestType = (typed: string, listed: readonly string[]): string =>
  suggest(typed, listed, MAX_TYPO_DISTANCE);

export function listedTypes(registry: SourceRegistry): string[] {
  return [...registry].flatMap(([source, { events }]) => Object.keys(events).map((name) => `${source}:${name}`));
}
