import * as z from 'zod';
import { quoting } from '../marks.js';

export const text = z.string();
export const count = z.number();
export const flag = z.boolean();
export const time = z.date();
export const id = text.describe('An id. It is too large for a JSON number.');
export const headers = quoting(z.record(text, text.optional()).describe('Only the headers that the source lists.'));
export const query = quoting(
  z.record(text, z.union([text, z.array(text)]).optional()).describe("The URL's query, if the signature covers it."),
);
export const nextCursor = text
  .nullable()
  .describe('Send the same request with this as `cursor` to go on. Null at the end.');

export const pageOf = <Item extends z.ZodType>(item: Item) =>
  z.object({
    items: z.array(item),
    nextCursor,
    searchedBackTo: time.optional().describe('Set when a search ran out of time. Older events have not been read.'),
  });

export const Issue = z.object({ path: text, message: text });
