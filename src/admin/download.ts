import { pipeline } from 'node:stream/promises';
import type { Request, Response } from 'express';
import * as z from 'zod';
import type { Disclosure } from './disclosure.js';
import type { Stamp } from './operations/audit.js';
import type { Admin } from './operations/context.js';
import { bodyOf } from './operations/events.js';
import { exportEvents } from './operations/export.js';
import { type Filter, idRule } from './operations/filter.js';
import { parseInput } from './problem.js';

export const idOf = ({ params }: Request): string => parseInput(z.object({ id: idRule }), params).id;

/** Sends the exact bytes, as a file that no browser will try to show. */
export async function sendBody(admin: Admin, id: string, response: Response, disclosure: Disclosure): Promise<void> {
  const body = await bodyOf(admin, id, disclosure);
  response.attachment(`${id}.json`).type('application/octet-stream').send(body);
}

/** Streams events as JSON lines. A failure after the first line breaks the connection, so a partial file does not look complete. */
export async function downloadEvents(
  admin: Admin,
  filter: Filter,
  stamp: Stamp,
  response: Response,
  disclosure: Disclosure,
): Promise<void> {
  const pieces = exportEvents(admin, filter, stamp, disclosure);
  const { value: first } = await pieces.next();
  response
    .attachment('events.jsonl')
    .type('application/jsonl')
    .write(first ?? '');
  await pipeline(pieces, response).catch(() => {});
}
