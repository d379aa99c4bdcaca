import type * as z from 'zod';
import { messageOf } from '../runtime/user-error.js';
import type { Logger } from '../telemetry/log.js';

/** A request that cannot be done, with the reason that the operator is shown. */
export class Problem extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export const badRequest = (message: string) => new Problem(400, 'bad_request', message);
export const notFound = (message: string) => new Problem(404, 'not_found', message);

/** For listings, whose forms send their empty fields too. A replay or erasure must not take a blank for "all". */
export const withoutBlanks = (query: object) =>
  Object.fromEntries(Object.entries(query).filter(([, value]) => value !== ''));

export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(input);
  if (error)
    throw badRequest(error.issues.map(({ path, message }) => `${path.join('.')} ${message}.`.trim()).join(' '));
  return data;
}

export function toProblem(error: unknown, log: Logger): Problem {
  if (error instanceof Problem) return error;
  // Express marks what is the client's fault, such as a body that is not JSON.
  const { status } = error as { status?: number };
  if (status && status < 500) return new Problem(status, 'bad_request', messageOf(error));
  log.error({ cause: messageOf(error) }, 'admin request failed');
  return new Problem(503, 'unavailable', `The request failed: ${messageOf(error)}`);
}
