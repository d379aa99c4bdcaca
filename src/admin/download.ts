import type { Request, RequestHandler } from 'express';
import * as z from 'zod';
import type { Admin } from './operations/context.js';
import { bodyOf } from './operations/events.js';
import { idRule } from './operations/filter.js';
import { parseInput } from './problem.js';

export const idOf = ({ params }: Request): string => parseInput(z.object({ id: idRule }), params).id;

/** Sends the exact bytes, as a file that no browser will try to show. */
export function downloadBody(admin: Admin): RequestHandler {
  return async (request, response) => {
    const id = idOf(request);
    const body = await bodyOf(admin, id);
    response.attachment(`${id}.json`).type('application/octet-stream').send(body);
  };
}
