// Marks the fields of answers and of filters that are not for viewers. `Disclosure` is what obeys the marks.
import * as z from 'zod';

export interface Mark {
  /** Whether it goes on record as a read when a reader gets the field, or uses the filter. */
  isRead: boolean;
}

const marks = z.registry<Mark>();

/** Looks through wrappers such as `optional()`, so that wrapping a field does not lose its mark. */
export function markOf(schema: z.ZodType): Mark | undefined {
  const { innerType } = schema.def as { innerType?: z.ZodType };
  return marks.get(schema) ?? (innerType && markOf(innerType));
}

function marked<Schema extends z.ZodType>(schema: Schema, mark: Mark, notes: (string | undefined)[]): Schema {
  const described = schema.describe(notes.filter(Boolean).join(' '));
  marks.add(described, mark);
  return described;
}

const nullForViewers = <Schema extends z.ZodType>(schema: Schema, mark: Mark) =>
  marked(schema.nullable(), mark, [schema.description, 'Null for a viewer.']);

/** A field that can quote a payload. A viewer gets null. A reader gets the value, and that goes on record. */
export const quoting = <Schema extends z.ZodType>(schema: Schema) => nullForViewers(schema, { isRead: true });

/** A field that does not come from a payload, but could tell of one. A viewer gets null. Nothing goes on record. */
export const forReaders = <Schema extends z.ZodType>(schema: Schema) => nullForViewers(schema, { isRead: false });

/** A filter whose matches tell what a payload holds. A viewer who uses it is refused. A reader's search goes on record. */
export const searching = <Schema extends z.ZodType>(schema: Schema) =>
  marked(schema, { isRead: true }, [schema.description, 'Not for viewers.']);
