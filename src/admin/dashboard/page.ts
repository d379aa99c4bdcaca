import type { Request } from 'express';
import type { VNode } from 'preact';
import * as z from 'zod';
import type { Disclosure } from '../disclosure.js';
import type { Admin } from '../operations/context.js';
import { watched } from '../operations/outage.js';
import type { Endpoint } from '../route.js';
import { render } from './render.js';

interface PageParts<Shape extends z.ZodRawShape> extends Omit<Endpoint, 'method' | 'handle'> {
  /** All that `view` gets of what `load` gives. */
  data: Shape;
  load(admin: Admin, request: Request, disclosure: Disclosure): Promise<NoInfer<z.output<z.ZodObject<Shape>>>>;
  view(data: z.output<z.ZodObject<Shape>>): VNode;
}

/** A page of the dashboard. Its data is screened like an answer of the API, so a view has no payload to show to a viewer. */
export function page<Shape extends z.ZodRawShape>({ data, load, view, ...declared }: PageParts<Shape>): Endpoint {
  const schema = z.object(data);
  return {
    ...declared,
    method: 'get',
    async handle(admin, request, response, disclosure) {
      const screened = disclosure.screen(schema, await watched(admin, () => load(admin, request, disclosure)));
      await disclosure.record();
      render(request, response, view(screened));
    },
  };
}
