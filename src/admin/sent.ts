import type * as z from 'zod';

/** What a value becomes on its way through JSON. */
export type Sent<Value> = Value extends Date
  ? string
  : Value extends object
    ? { [Key in keyof Value]: Sent<Value[Key]> }
    : Value;

/** What a client reads from a route whose answer has this schema. */
export type Received<Schema extends z.ZodType> = Sent<z.output<Schema>>;
