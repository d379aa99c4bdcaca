import * as z from 'zod';
import type { Route } from './route.js';
import * as wire from './wire/index.js';

/** The version of the API, not of the package. A new route or field does not change it. */
const API_VERSION = '1';

type JsonSchema = z.core.JSONSchema.JSONSchema;

const names = z.registry<{ id: string }>();
for (const [id, schema] of Object.entries(wire)) names.add(schema, { id });

const uriOf = (id: string) => `#/components/schemas/${id}`;

const OPTIONS = {
  // For answers too: `input` does not forbid further fields, so a client keeps working when a later version adds one.
  io: 'input',
  unrepresentable: 'any',
  override({ zodSchema, jsonSchema }) {
    if (zodSchema instanceof z.ZodDate) Object.assign(jsonSchema, { type: 'string', format: 'date-time' });
    // Group keys are hashes in the shape of a UUID, which a strict check of the format would refuse.
    if (jsonSchema.format === 'uuid') delete jsonSchema.format;
  },
} satisfies z.core.ToJSONSchemaParams;

function contentOf(output: Route['output']) {
  if (typeof output === 'string') return { [output]: {} };
  const name = names.get(output)?.id;
  if (!name) throw new Error("The schema of a route's answer must be an export of wire.ts.");
  return { 'application/json': { schema: { $ref: uriOf(name) } } };
}

function describeRoute({ name, method, path, access, summary, input, output }: Route) {
  const { $schema: _, properties = {}, required = [], ...rest } = z.toJSONSchema(input, OPTIONS);
  const isInPath = (field: string) => path.split('/').includes(`:${field}`);
  const isParameter = (field: string) => method === 'get' || isInPath(field);
  const fields = Object.entries(properties as Record<string, JsonSchema>);
  const parameters = fields
    .filter(([field]) => isParameter(field))
    .map(([field, { description, ...schema }]) => ({
      name: field,
      in: isInPath(field) ? 'path' : 'query',
      required: required.includes(field),
      description,
      schema,
    }));
  const schema = {
    ...rest,
    properties: Object.fromEntries(fields.filter(([field]) => !isParameter(field))),
    required: required.filter((field) => !isParameter(field)),
  };
  return {
    operationId: name,
    summary: summary.charAt(0).toUpperCase() + summary.slice(1),
    description: `The lowest level of access that may use this route: ${access}.`,
    'x-access': access,
    parameters,
    requestBody:
      method === 'post'
        ? { required: schema.required.length > 0, content: { 'application/json': { schema } } }
        : undefined,
    responses: {
      200: { description: 'Success.', content: contentOf(output) },
      default: { description: 'The request was refused, or failed.', content: contentOf(wire.Failure) },
    },
  };
}

/** The OpenAPI description of these routes, which are served under `baseUrl`. */
export function describeApi(routes: Route[], baseUrl: string) {
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = route.path.replace(/:(\w+)/g, '{$1}');
    paths[path] = { ...paths[path], [route.method]: describeRoute(route) };
  }
  const { schemas } = z.toJSONSchema(names, { ...OPTIONS, uri: uriOf });
  return {
    openapi: '3.1.0',
    info: { title: 'The webhook-inbox admin API', version: API_VERSION },
    servers: [{ url: baseUrl }],
    security: [{ adminToken: [] }],
    paths,
    components: {
      securitySchemes: {
        adminToken: { type: 'http', scheme: 'bearer', description: "A viewer's, a reader's or an operator's token." },
      },
      schemas: Object.fromEntries(Object.entries(schemas).map(([name, { $schema, $id, ...schema }]) => [name, schema])),
    },
  };
}
