import * as z from 'zod';
import { unknownOptions } from '../runtime/unknown-options.js';
import { throwIfAny, UserError } from '../runtime/user-error.js';
import type { Source } from './define.js';
import { isSchema } from './issue-limit.js';
import { KEY_FORMAT_NAMES } from './key-formats.js';
import { portal } from './portal/index.js';
import { tokenRulesOf } from './signature.js';
import { syncFunction } from './source-function.js';
import { talonic } from './talonic/index.js';

export type SourceRegistry = ReadonlyMap<string, Source>;

const schema = z.custom(isSchema, 'must be a zod 4 schema');
const variable = z
  .string('must name the variable that holds the key')
  .regex(/^\w+$/, 'must name a variable, not hold the key');
const optionalMethod = syncFunction('must be a function').optional();

/** An object with only these fields. `otherwise` is the message for a value that is no object. */
const only = (what: string, shape: z.ZodRawShape, otherwise?: string) =>
  z.strictObject(shape, {
    error: ({ code, input }) =>
      code === 'unrecognized_keys'
        ? unknownOptions(input as object, Object.keys(shape), `a field of ${what}`).join(' ')
        : otherwise,
  });

const sourceRule = only(
  'a source',
  {
    secretEnv: variable,
    urlTokenEnv: variable.optional(),
    keyHelp: z.string().optional(),
    quietMs: z.int('must be a whole number of milliseconds').min(1000, 'must be at least 1000, a second').optional(),
    forms: z.boolean().optional(),
    answer: only('answer', {
      status: z.int().min(200, 'must be a 2xx').max(299, 'must be a 2xx').optional(),
      body: z.string().optional(),
      headers: z.record(z.string(), z.string()).optional(),
    }).optional(),
    signature: only(
      'a signature scheme',
      {
        read: syncFunction('must be a function'),
        key: z
          .union(
            [z.enum(KEY_FORMAT_NAMES), z.object({ decode: syncFunction('must be a function') })],
            `must be one of ${KEY_FORMAT_NAMES.join(', ')}, or { form, decode, make }`,
          )
          .optional(),
        hash: z.enum(['sha1', 'sha256', 'sha512'], 'must be sha1, sha256 or sha512').optional(),
        toleranceMs: z.number('must be a number of milliseconds').positive('must be above 0').optional(),
        signsUrl: z.boolean('must be true or false').optional(),
        signedTexts: optionalMethod,
        write: optionalMethod,
        query: optionalMethod,
      },
      "must be a scheme, such as hexSignature('x-signature')",
    ),
    headers: z.array(z.string()).optional(),
    envelope: schema,
    events: z.record(z.string(), schema, 'must map event names to zod schemas'),
    typeOf: syncFunction("must be a function that returns the event's name"),
    dedupeKey: syncFunction("must be a function that returns the event's id"),
    contentOf: optionalMethod,
    dedupeBy: optionalMethod,
    catchUp: only('catchUp', {
      event: z.string(),
      idOf: optionalMethod.unwrap(),
      list: z.custom((value) => typeof value === 'function', 'must be a function'),
      selector: optionalMethod,
    }).optional(),
    refs: optionalMethod,
    outcomeOf: optionalMethod,
    groups: optionalMethod,
    handshake: optionalMethod,
    urlCheck: optionalMethod,
    sample: optionalMethod,
    sampleBody: optionalMethod,
    sampleHeaders: optionalMethod,
  },
  'export default defineSource({ … })',
);

function mistakesIn(source: unknown): string[] {
  const issues = sourceRule.safeParse(source).error?.issues;
  if (issues)
    return issues.map(({ code, path, message }) =>
      code === 'unrecognized_keys' ? message : `${path.join('.')} ${message}`.trim(),
    );
  const { signature, headers = [] } = source as Source;
  const secretHeader = tokenRulesOf(signature)?.header?.name;
  return headers.some((name) => name.toLowerCase() === secretHeader)
    ? [`headers lists "${secretHeader}", which holds the token. Listed headers are stored, so remove it from the list.`]
    : [];
}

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
    throwIfAny(mistakesIn(source), `The source "${name}" has mistakes`);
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

export { suggestType } from './type-names.js';

export function listedTypes(registry: SourceRegistry): string[] {
  return [...registry].flatMap(([source, { events }]) => Object.keys(events).map((name) => `${source}:${name}`));
}
