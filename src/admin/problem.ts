import type * as z from 'zod';
import { messageOf, UserError } from '../runtime/user-error.js';
import { UnreadableError } from '../store/encryption/keyring.js';
import type { Logger } from '../telemetry/log.js';
import { describeFailure } from './format-verbs.js';
import type { ChangeFailure } from './outcome.js';

/** A request that cannot be done, with the reason that the operator is shown. */
export class Problem extends Error implements ChangeFailure {
  changed?: ChangeFailure['changed'];
  done?: ChangeFailure['done'];

  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
    /** The filter or field that is at fault, if one is. */
    readonly field?: string,
  ) {
    super(message);
  }
}

export const badRequest = (message: string, field?: string) => new Problem(400, 'bad_request', message, field);
export const notFound = (message: string) => new Problem(404, 'not_found', message);

/** For listings, whose forms send their empty fields too. A replay or erasure must not take a blank for "all". */
export const withoutBlanks = (query: object) =>
  Object.fromEntries(Object.entries(query).filter(([, value]) => value !== ''));

export function parseInput<Schema extends z.ZodType>(schema: Schema, input: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(input);
  if (!error) return data;
  const message = error.issues.map(({ path, message }) => `${path.join('.')} ${message}.`.trim()).join(' ');
  throw badRequest(message, error.issues[0]?.path[0]?.toString());
}

/** Whatever was thrown, as a Problem. */
export function asProblem(error: unknown, log: Logger): Problem {
  if (error instanceof UnreadableError) return new Problem(409, 'unreadable', error.message);
  if (error instanceof UserError) return badRequest(error.message);
  // Express marks what is the client's fault, such as a body that is not JSON.
  const { status = 503 } = error as { status?: number };
  if (status >= 500) log.error({ cause: messageOf(error) }, 'admin request failed');
  if (error instanceof Problem) return error;
  if (status < 500) return new Problem(status, 'bad_request', messageOf(error));
  return new Problem(503, 'unavailable', `The request failed: ${messageOf(error)}`);
}

/** Likewise, with a message that also says whether anything was changed. */
export function toProblem(error: unknown, log: Logger): Problem {
  const problem = asProblem(error, log);
  return new Problem(problem.status, problem.code, describeFailure(problem), problem.field);
}
