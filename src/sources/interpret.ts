import * as z from 'zod';
import { messageOf } from '../runtime/user-error.js';
import type { GroupPart, Source } from './define.js';
import type { Headers } from './signature.js';

export interface Issue {
  path: string;
  message: string;
}

export interface Valid {
  type: string;
  dedupeKey: string;
  payload: unknown;
  parts?: GroupPart[];
  headers?: Headers;
}

export interface Invalid {
  issues: Issue[];
  /** Those that the source reads, if it reads any. They are kept with a held delivery. */
  headers?: Headers;
}

export type Interpreter = (body: Buffer, headers: Headers) => Valid | Invalid;

const MAX_ISSUES = 20;
const MAX_ISSUE_LENGTH = 500;

const textOfAtMost = (characters: number) => z.compile(z.string().regex(new RegExp(`^.{1,${characters}}$`, 'su')));
const dedupeKeyRule = textOfAtMost(1024);
// Types are indexed as they are, and a B-tree row holds about 2,700 bytes.
const nameRule = textOfAtMost(256);
const partRule = z.compile(
  z.object({ kind: z.string(), id: z.string().min(1), index: z.int().min(0), total: z.int().min(1) }),
);

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function parseBody(body: Buffer): unknown {
  return JSON.parse(utf8.decode(body));
}

const issue = (message: string, path = ''): Issue[] => [
  { path: path.slice(0, MAX_ISSUE_LENGTH), message: message.slice(0, MAX_ISSUE_LENGTH) },
];

function issuesOf(schema: z.ZodType | undefined, payload: unknown): Issue[] | undefined {
  // Handlers get the payload itself, so the copy that parsing builds is needed only to explain a failure.
  if (!schema || z.validate(schema, payload)) return undefined;
  const issues = schema.safeParse(payload).error?.issues.slice(0, MAX_ISSUES);
  return issues?.flatMap(({ message, path }) => issue(message, path.join('.')));
}

/** Returns the function that turns a source's verified bytes into an event, or into reasons to hold them. */
export function interpreterFor(sourceName: string, source: Source): Interpreter {
  const envelope = z.compile(source.envelope);
  const schemas = new Map(Object.entries(source.events).map(([name, schema]) => [name, z.compile(schema)]));

  function examine(payload: unknown, rawBody: Buffer, headers: Headers): Valid | Issue[] {
    const envelopeIssues = issuesOf(envelope, payload);
    if (envelopeIssues) return envelopeIssues;
    const name = source.typeOf(payload, { headers, rawBody });
    if (!z.validate(nameRule, name)) return issue('The event type must be a string of 1 to 256 characters.');
    const eventIssues = issuesOf(schemas.get(name), payload);
    if (eventIssues) return eventIssues;
    const dedupeKey = source.dedupeKey(payload, { headers, rawBody });
    if (!z.validate(dedupeKeyRule, dedupeKey))
      return issue('The dedupe key must be a string of 1 to 1,024 characters.');
    const parts = source.groups?.(payload, name).filter((part) => z.validate(partRule, part));
    return { type: `${sourceName}:${name}`, dedupeKey, payload, parts, headers: source.headers && headers };
  }

  return (body, allHeaders) => {
    const headers: Record<string, string | undefined> = {};
    for (const name of source.headers ?? []) headers[name] = allHeaders[name.toLowerCase()];
    let payload: unknown;
    try {
      payload = parseBody(body);
    } catch (error) {
      return { issues: issue(`The body is not UTF-8 JSON: ${messageOf(error)}`), headers };
    }
    try {
      const result = examine(payload, body, headers);
      return Array.isArray(result) ? { issues: result, headers } : result;
    } catch (error) {
      // Holding keeps the bytes until the source's code is mended.
      return { issues: issue(`The code of the source "${sourceName}" threw: ${messageOf(error)}`), headers };
    }
  };
}
