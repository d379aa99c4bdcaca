import * as z from 'zod';
import { throwIfAny, UserError } from '../runtime/user-error.js';
import type { Source } from './define.js';
import { portal } from './portal/index.js';
import { talonic } from './talonic/index.js';

export type SourceRegistry = ReadonlyMap<string, Source>;

const method = (fix: string) => z.custom((value) => typeof value === 'function', fix);
// By shape, because the user's zod may be another copy than ours.
const schema = z.custom(
  (value) => typeof value === 'object' && value !== null && '_zod' in value,
  'must be a zod 4 schema',
);

const sourceRule = z.strictObject(
  {
    secretEnv: z
      .string('must name the variable that holds the key')
      .regex(/^\w+$/, 'must name a variable, not hold the key'),
    signature: z.object(
      { read: method('must be a function') },
      "must be a scheme, such as hexSignature('x-signature')",
    ),
    headers: z.array(z.string()).optional(),
    envelope: schema,
    events: z.record(z.string(), schema, 'must map event names to zod schemas'),
    typeOf: method("must be a function that returns the event's name"),
    dedupeKey: method("must be a function that returns the event's id"),
    groups: method('must be a function').optional(),
    sample: method('must be a function').optional(),
  },
  { error: (issue) => (issue.code === 'invalid_type' ? 'export default defineSource({ … })' : undefined) },
);

/** The built-in sources, with the user's own added or put in their place. */
export function registryWith(own: Record<string, unknown> = {}): SourceRegistry {
  const registry = new Map<string, Source>([
    ['portal', portal()],
    ['talonic', talonic()],
  ]);
  for (const [name, source] of Object.entries(own)) {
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
  'inbox:group.incomplete',
  'inbox:job.dead',
  'inbox:delivery.held',
  'inbox:source.rejecting',
] as const;

export function listedTypes(registry: SourceRegistry): string[] {
  return [...registry].flatMap(([source, { events }]) => Object.keys(events).map((name) => `${source}:${name}`));
}
