import * as z from 'zod';

export interface Issue {
  path: string;
  message: string;
}

const MAX_ISSUES = 20;
const MAX_ISSUE_LENGTH = 500;

export const issue = (message: string, path = ''): Issue[] => [
  { path: path.slice(0, MAX_ISSUE_LENGTH), message: message.slice(0, MAX_ISSUE_LENGTH) },
];

/** By shape, because the user's zod may be another copy than ours. */
export const isSchema = (value: unknown): value is z.ZodType =>
  typeof value === 'object' && value !== null && '_zod' in value;

/** Makes a list's or an object's check end once it has enough issues. Zod would collect one for each of millions. */
function stopEarly({ _zod: internals }: z.ZodType): void {
  const { run } = internals;
  internals.run = (result, context) => {
    const { value, issues } = result;
    const found: typeof issues = [];
    found.push = (...more) => {
      if (Array.prototype.push.apply(found, more) >= MAX_ISSUES) throw found;
      return found.length;
    };
    let checked = result;
    try {
      checked = run({ ...result, issues: found }, context) as typeof result;
      // An async schema, which zod itself refuses further up.
      if (checked instanceof Promise) return checked;
    } catch (error) {
      if (error !== found) throw error;
    }
    if (checked === result) return { value, issues: [...issues, ...found], aborted: true };
    return { ...checked, issues: [...issues, ...checked.issues] };
  };
}

/** A copy of the schema, all of whose lists and objects stop early. */
function bounded(schema: z.ZodType, copies = new Map<z.ZodType, z.ZodType>()): z.ZodType {
  const known = copies.get(schema);
  if (known) return known;
  // A recursive schema meets this stand-in for itself.
  copies.set(
    schema,
    z.lazy(() => copies.get(schema) as z.ZodType),
  );
  const copyOf = (part: unknown) => (isSchema(part) ? bounded(part, copies) : part);
  const definition = schema._zod.def;
  const changes: Record<string, unknown> = {};
  for (const [name, part] of Object.entries(definition) as [string, unknown][]) {
    if (isSchema(part)) changes[name] = copyOf(part);
    else if (Array.isArray(part) && ['options', 'items'].includes(name)) changes[name] = part.map(copyOf);
    else if (name === 'getter' && typeof part === 'function') changes[name] = () => copyOf(part());
    else if (name === 'shape')
      changes[name] = Object.fromEntries(Object.entries(part as object).map(([key, field]) => [key, copyOf(field)]));
  }
  const copy = Object.keys(changes).length > 0 ? z.clone(schema, { ...definition, ...changes }) : schema;
  if (['array', 'tuple', 'record', 'object'].includes(definition.type)) stopEarly(copy);
  copies.set(schema, copy);
  return copy;
}

export type Check = (payload: unknown) => Issue[] | undefined;

/** Returns the function that gives a payload's first issues, or nothing if it fits. */
export function checkFor(schema: z.ZodType): Check {
  const compiled = z.compile(bounded(schema));
  return (payload) => {
    // Handlers get the payload itself, so the copy that parsing builds is needed only to explain a failure.
    if (z.validate(compiled, payload)) return undefined;
    const issues = z.safeParse(compiled, payload).error?.issues.slice(0, MAX_ISSUES);
    return issues?.flatMap(({ message, path }) => issue(message, path.join('.')));
  };
}
