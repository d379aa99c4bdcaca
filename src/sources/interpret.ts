import { hash } from 'node:crypto';
import * as z from 'zod';
import { messageOf } from '../runtime/user-error.js';
import { isForm, parseBody, tooManyValues } from './body.js';
import type { DedupeBy, DeliveryDetails, GroupPart, Source } from './define.js';
import { checkFor, type Issue, issue } from './issues.js';
import { STORED_QUERY, splitStoredHeaders } from './query.js';
import { type Refs, readRefs } from './refs.js';
import type { Headers } from './signature.js';

export type { Issue, Refs };

export interface Valid {
  type: string;
  dedupeKey: string;
  /** Left out for a large body, which a worker parses again. */
  payload: unknown;
  parts?: GroupPart[];
  refs?: Refs;
  /** A hex SHA-256. If set, it is compared in place of the body's hash to tell a duplicate from a conflict. */
  contentHash?: string;
  /** Left out for the default, `key`. */
  dedupeBy?: DedupeBy | undefined;
  catchUpId?: string;
  headers?: Headers;
}

export interface Invalid {
  issues: Issue[];
  /** The refs that could be read in spite of the issues. */
  refs?: Refs;
  parts?: GroupPart[];
  catchUpId?: string;
  /** The result of `listedHeaders`. It is stored with the held delivery, for its release. */
  headers?: Headers;
}

export type Interpreter = (body: Buffer, headers: Headers) => Valid | Invalid;

// A parsed body can take fifty times its size, so a large body waits for its commit without its payload.
const MAX_KEPT_PAYLOAD_BYTES = 256 * 1024;

const textOfAtMost = (characters: number) => z.compile(z.string().regex(new RegExp(`^.{1,${characters}}$`, 'su')));
const dedupeKeyRule = textOfAtMost(1024);
// Types are indexed as they are, and a B-tree row holds about 2,700 bytes.
const nameRule = textOfAtMost(256);
const partRule = z.compile(
  z.object({
    kind: z.string(),
    id: z.string().min(1),
    index: z.int().min(0),
    total: z.int().min(1),
    rank: z.number().optional(),
  }),
);

const refsOf = (source: Source, payload: unknown, name: string): Refs | undefined =>
  source.refs && readRefs(() => source.refs?.(payload, name));

const partsOf = (source: Source, payload: unknown, name: string) =>
  source.groups?.(payload, name).filter((part) => z.validate(partRule, part));

/** As much as can be read from a payload that may be wrong. */
function describe(source: Source, payload: unknown, name = ''): Pick<Invalid, 'refs' | 'parts'> {
  const refs = refsOf(source, payload, name);
  try {
    return { refs, parts: partsOf(source, payload, name) };
  } catch {
    return { refs };
  }
}

function payloadOf(source: Source, body: Buffer): unknown {
  if (!source.forms && isForm(body)) throw new Error('The body is not UTF-8 JSON: it looks like a form.');
  const tooMany = tooManyValues(body);
  if (tooMany) throw new Error(tooMany);
  return parseBody(body);
}

/** What can be read from a stored body without checking it. A held delivery has no `name`. It never throws. */
export function describeStored(
  source: Source,
  body: Buffer,
  name: string | undefined,
): Partial<Pick<Valid, 'payload' | 'parts' | 'refs'>> {
  try {
    const payload = payloadOf(source, body);
    return { payload, ...describe(source, payload, name) };
  } catch {
    return {};
  }
}

/** Of all a request's headers, those that are stored: the ones that the source lists, and a signed query. */
export function listedHeaders(source: Source, all: Headers): Headers | undefined {
  const names = all[STORED_QUERY] === undefined ? source.headers : [...(source.headers ?? []), STORED_QUERY];
  return names && Object.fromEntries(names.map((name) => [name, all[name.toLowerCase()]]));
}

/** What a source's functions get beside the payload. `stored` is the result of `listedHeaders`. */
export function detailsOf(rawBody: Buffer, stored: Headers | undefined): DeliveryDetails {
  const { headers, query } = splitStoredHeaders(stored);
  return { headers, query, rawBody };
}

const DEDUPE_RULES: unknown[] = ['key', 'key-and-content', 'key-or-content'] satisfies DedupeBy[];

function dedupeFieldsOf(source: Source, payload: unknown, delivery: DeliveryDetails) {
  const content = source.contentOf?.(payload, delivery);
  const contentHash = content === undefined ? undefined : hash('sha256', JSON.stringify(content));
  const dedupeBy = source.dedupeBy?.(payload, delivery) ?? 'key';
  if (dedupeBy === 'key') return { contentHash, dedupeBy: undefined };
  if (!DEDUPE_RULES.includes(dedupeBy)) throw new Error(`dedupeBy must return one of ${DEDUPE_RULES.join(', ')}.`);
  return { contentHash: contentHash ?? hash('sha256', delivery.rawBody), dedupeBy };
}

/** Returns the function that turns a source's verified bytes into an event, or into reasons to hold them. */
export function interpreterFor(sourceName: string, source: Source): Interpreter {
  const checkEnvelope = checkFor(source.envelope);
  // Hundreds of names may share one schema.
  const checks = new Map([...new Set(Object.values(source.events))].map((schema) => [schema, checkFor(schema)]));
  const checksByName = new Map(Object.entries(source.events).map(([name, schema]) => [name, checks.get(schema)]));

  function examine(payload: unknown, delivery: DeliveryDetails): Valid | Invalid {
    const catchUpIdOf = (name?: string) => (name === source.catchUp?.event ? source.catchUp?.idOf(payload) : undefined);
    const invalid = (issues: Issue[], name?: string): Invalid => ({
      issues,
      ...describe(source, payload, name),
      catchUpId: catchUpIdOf(name),
    });
    try {
      const envelopeIssues = checkEnvelope(payload);
      if (envelopeIssues) return invalid(envelopeIssues);
      const name = source.typeOf(payload, delivery);
      if (!z.validate(nameRule, name)) return invalid(issue('The event type must be a string of 1 to 256 characters.'));
      const eventIssues = checksByName.get(name)?.(payload);
      if (eventIssues) return invalid(eventIssues, name);
      const dedupeKey = source.dedupeKey(payload, delivery);
      if (!z.validate(dedupeKeyRule, dedupeKey))
        return invalid(issue('The dedupe key must be a string of 1 to 1,024 characters.'), name);
      const { contentHash, dedupeBy } = dedupeFieldsOf(source, payload, delivery);
      return {
        type: `${sourceName}:${name}`,
        dedupeKey,
        payload: delivery.rawBody.length > MAX_KEPT_PAYLOAD_BYTES ? undefined : payload,
        parts: partsOf(source, payload, name),
        refs: refsOf(source, payload, name),
        contentHash,
        dedupeBy,
        catchUpId: catchUpIdOf(name),
        headers: undefined,
      };
    } catch (error) {
      // The delivery is held, so that it can be released once the source's code is fixed.
      return invalid(issue(`The code of the source "${sourceName}" threw: ${messageOf(error)}`));
    }
  }

  return (rawBody, allHeaders) => {
    const headers = listedHeaders(source, allHeaders);
    let payload: unknown;
    try {
      payload = payloadOf(source, rawBody);
    } catch (error) {
      return { issues: issue(messageOf(error)), headers };
    }
    const result = examine(payload, detailsOf(rawBody, headers));
    result.headers = headers;
    return result;
  };
}
