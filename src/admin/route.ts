import type { Request, Response } from 'express';
import type * as z from 'zod';
import type { Admin } from './operations/context.js';
import { watched } from './operations/outage.js';
import { parseInput } from './problem.js';

interface Description<Input extends z.ZodObject> {
  /** Names the route's function in a generated client. */
  name: string;
  method: 'get' | 'post';
  /** As Express takes it. Each of its parameters must be a field of `input`. */
  path: string;
  summary: string;
  input: Input;
  /** Gives the fields to check against `input`. By default they are those of the query, the body and the path. */
  read?(request: Request): unknown;
}

/** One route of the admin API. The router and the OpenAPI description are both made from a list of these. */
export interface Route extends Description<z.ZodObject> {
  /** The schema of a JSON answer, or the media type of any other answer. */
  output: z.ZodType | string;
  handle(admin: Admin, request: Request, response: Response): Promise<unknown>;
}

const allFields = ({ query, body, params, method }: Request) => ({
  ...query,
  ...(method === 'POST' && body),
  ...params,
});

/** A route that writes its own answer. */
export function rawRoute<Input extends z.ZodObject>(
  description: Description<Input> & Pick<Route, 'output'>,
  respond: (admin: Admin, input: z.output<Input>, actor: string, response: Response) => Promise<unknown>,
): Route {
  const { input, read = allFields } = description;
  return {
    ...description,
    handle: (admin, request, response) =>
      respond(admin, parseInput(input, read(request)), response.locals.actor, response),
  };
}

/** A route that answers with JSON. The compiler checks that `work` gives what `output` describes. */
export function route<Input extends z.ZodObject, Output extends z.ZodType>(
  description: Description<Input> & { output: Output },
  work: (admin: Admin, input: z.output<Input>, actor: string) => Promise<NoInfer<z.output<Output>>>,
): Route {
  return rawRoute(description, async (admin, input, actor, response) => {
    const run = () => work(admin, input, actor);
    // A change watches the database itself, because its error must say whether the change was made.
    response.json(await (description.method === 'get' ? watched(admin, run) : run()));
  });
}
