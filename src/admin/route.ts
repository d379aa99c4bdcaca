import type { Request, Response } from 'express';
import type * as z from 'zod';
import type { Access } from './access.js';
import type { Disclosure } from './disclosure.js';
import type { Admin } from './operations/context.js';
import { watched } from './operations/outage.js';

/** What every route of the API and of the dashboard declares. */
export interface Endpoint {
  method: 'get' | 'post';
  /** As Express takes it. */
  path: string;
  /** The lowest level that may use the route. */
  access: Access;
  /** What the route does. It completes the words "Only an operator may". */
  summary: string;
  handle(admin: Admin, request: Request, response: Response, disclosure: Disclosure): Promise<unknown>;
}

interface Description<Input extends z.ZodObject> extends Omit<Endpoint, 'handle'> {
  /** Names the route's function in a generated client. */
  name: string;
  /** Each parameter of `path` must be one of its fields. */
  input: Input;
  /** Gives the fields to check against `input`. By default they are those of the query, the body and the path. */
  read?(request: Request): unknown;
}

/** One route of the admin API. The router and the OpenAPI description are both made from a list of these. */
export interface Route extends Endpoint, Description<z.ZodObject> {
  /** The schema of a JSON answer, or the media type of any other answer. */
  output: z.ZodType | string;
}

const allFields = ({ query, body, params, method }: Request) => ({
  ...query,
  ...(method === 'POST' && body),
  ...params,
});

/** A route that writes its own answer. */
export function rawRoute<Input extends z.ZodObject>(
  description: Description<Input> & Pick<Route, 'output'>,
  respond: (admin: Admin, input: z.output<Input>, response: Response, disclosure: Disclosure) => Promise<unknown>,
): Route {
  const { input, read = allFields } = description;
  return {
    ...description,
    handle: (admin, request, response, disclosure) =>
      respond(admin, disclosure.admit(input, read(request)), response, disclosure),
  };
}

/** A route that answers with JSON. The compiler checks that `work` gives what `output` describes, and nothing else is sent. */
export function route<Input extends z.ZodObject, Output extends z.ZodType>(
  description: Description<Input> & { output: Output },
  work: (admin: Admin, input: z.output<Input>, disclosure: Disclosure) => Promise<NoInfer<z.output<Output>>>,
): Route {
  return rawRoute(description, async (admin, input, response, disclosure) => {
    const run = () => work(admin, input, disclosure);
    // A change watches the database itself, because its error must say whether the change was made.
    const answer = disclosure.screen(
      description.output,
      await (description.method === 'get' ? watched(admin, run) : run()),
    );
    await disclosure.record();
    response.json(answer);
  });
}
