// Zod collects every issue, so a body with a million wrong rows could use all of the process's memory. Zod has no option
// to stop early. So this file copies a schema, and wraps the members of each collection in a step that counts issues.
//
// A user's schema may come from another copy and version of zod. So this file uses only what zod documents for
// libraries: it reads `_zod.def`, and builds new schemas. It changes no schema.
import * as z from 'zod';

export const MAX_ISSUES = 20;

/** `instanceof` would depend on which copy of zod made the schema. */
export const isSchema = (value: unknown): value is z.ZodType =>
  typeof value === 'object' && value !== null && '_zod' in value;

type Definition = Record<string, unknown> & { type: string };

/** The parents that inspect a collection's schema or its issues, and so restrict how it may be wrapped. */
type Parent = 'discriminatedUnion' | 'intersection' | undefined;

const definitionOf = (schema: z.ZodType) => schema._zod.def as unknown as Definition;

/** For each kind of collection, the field of its definition that checks any number of members. */
const MEMBER_FIELDS = new Map([
  ['array', 'element'],
  ['tuple', 'rest'],
  ['record', 'valueType'],
  ['object', 'catchall'],
]);

/** These make no issue for each member. A strict object's `never` makes one issue for all of its unknown keys. */
const NEEDS_NO_LIMIT = ['unknown', 'any', 'never'];

/** The fields whose members may each have an issue. */
function repeatedFields(definition: Definition, parent: Parent): string[] {
  const { type, keyType, mode } = definition;
  const field = MEMBER_FIELDS.get(type) ?? '';
  const member = definition[field];
  // A discriminated union reads the shapes of its options, which a wrapper would hide.
  if (!isSchema(member) || parent === 'discriminatedUnion') return [];
  if (type === 'object' && NEEDS_NO_LIMIT.includes(definitionOf(member).type)) return [];
  // A loose record and an intersection may forgive a wrong key, so there a wrong key must not end the check.
  const countsKeys = isSchema(keyType) && definitionOf(keyType).type === 'string' && mode !== 'loose' && !parent;
  return countsKeys ? ['keyType', field] : [field];
}

/** Parses inside a transform, and reports the issues as the transform's own. */
function parseWithin(context: z.core.ParsePayload, schema: z.ZodType, input: unknown): unknown {
  const result = z.safeParse(schema, input);
  if (result.success) return result.data;
  for (const issue of result.error.issues) context.issues.push({ ...issue, input } as z.core.$ZodRawIssue);
  return input;
}

/** Once a collection has `MAX_ISSUES`, its further members are skipped. The collection has failed by then. */
function limitedCollection(schema: z.ZodType, definition: Definition, fields: string[]): z.ZodType {
  let found = 0;
  const counted = (member: z.ZodType) =>
    z.transform((input, context) => {
      if (found >= MAX_ISSUES) return input;
      const output = parseWithin(context, member, input);
      found += context.issues.length;
      return output;
    });
  const members = fields.map((field) => [field, counted(definition[field] as z.ZodType)]);
  const collection = z.clone(schema, { ...definition, ...Object.fromEntries(members) });
  return z.transform((input, context) => {
    // A recursive schema comes here again while an outer collection is still being counted.
    const outer = found;
    found = 0;
    const output = parseWithin(context, collection, input);
    found = outer;
    return output;
  });
}

/** A schema that accepts the same values, and whose parse stops collecting soon after `MAX_ISSUES`. */
export function limitIssues(root: z.ZodType): z.ZodType {
  const copies = new Map<z.ZodType, z.ZodType>();

  function limited(schema: z.ZodType, parent?: Parent): z.ZodType {
    if (parent) return copyOf(schema, parent);
    const known = copies.get(schema);
    if (known) return known;
    // While the copy is being made, a recursive schema finds this placeholder for itself.
    const placeholder = z.lazy(() => copy);
    copies.set(schema, placeholder);
    const copy: z.ZodType = copyOf(schema, parent);
    copies.set(schema, copy);
    return copy;
  }

  function copyOf(schema: z.ZodType, parent: Parent): z.ZodType {
    const original = definitionOf(schema);
    const childrensParent = parentRoleOf(original, parent);
    let hasChanged = false;
    const limitedPart = (part: unknown) => {
      const copy = isSchema(part) ? limited(part, childrensParent) : part;
      hasChanged ||= copy !== part;
      return copy;
    };
    // A field that starts with `_` is a cache of zod's, which would lead back to the original parts.
    const definition = { type: original.type } as Definition;
    for (const [name, part] of Object.entries(original).filter(([name]) => !name.startsWith('_'))) {
      if (name === 'shape') definition.shape = mapValues(part as object, limitedPart);
      else if (name === 'getter') definition.getter = () => limitedPart((part as () => unknown)());
      else if (name === 'options' || name === 'items') definition[name] = (part as unknown[]).map(limitedPart);
      else definition[name] = limitedPart(part);
    }
    const fields = repeatedFields(definition, parent);
    if (fields.length === 0) return hasChanged || definition.getter ? z.clone(schema, definition as never) : schema;
    // A member that holds no collection is checked faster when compiled.
    for (const field of fields.filter((field) => definition[field] === original[field]))
      definition[field] = z.compile(original[field] as z.ZodType);
    return limitedCollection(schema, definition, fields);
  }

  return limited(root);
}

/** What a schema's children must know of it. A wrapper, such as `lazy` or `readonly`, passes its own parent on. */
function parentRoleOf({ type, discriminator }: Definition, parent: Parent): Parent {
  if (discriminator !== undefined) return 'discriminatedUnion';
  if (type === 'intersection') return 'intersection';
  return MEMBER_FIELDS.has(type) ? undefined : parent;
}

const mapValues = (object: object, map: (value: unknown) => unknown) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, map(value)]));
