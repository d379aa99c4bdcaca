// The options `events` and `refs`, with which a user adds their own fields to a ready-made source.
import * as z from 'zod';
import { refuseUnknownOptions } from '../runtime/unknown-options.js';
import { UserError } from '../runtime/user-error.js';
import type { EventSchemas, Source } from './define.js';
import { isSchema } from './issue-limit.js';
import { checkFor } from './issues.js';
import { joinRefs, readRefs } from './refs.js';
import { syncFunction } from './source-function.js';
import { suggestType } from './type-names.js';

export type NoEvents = Record<never, z.ZodType>;

/** The fields of all of these schemas together. Each field is optional, because a payload has only one event's fields. */
type FieldsOf<Own extends EventSchemas> = {
  [Name in keyof Own]: (fields: Partial<z.input<Own[Name]>>) => void;
}[keyof Own] extends (fields: infer All) => void
  ? All
  : unknown;

/** The options that `portal()`, `talonic()` and every preset have for the fields that are your own. */
export interface OwnFieldOptions<Envelope extends z.ZodType, Own extends EventSchemas> {
  /**
   * Your own zod schemas by event name. Each is checked in addition to the built-in schema, and types the payload. A
   * delivery that does not fit is held.
   * @default {}
   */
  events?: Own;
  /**
   * Returns more ids and file names by which `find` knows the event, in addition to the built-in ones. Return one array
   * for each document. Put an id that covers several documents outside those arrays: `[loanId, [invoiceNumber]]`.
   * It also gets payloads that failed their schema. If it throws, the event has only the built-in refs.
   * @default only the built-in refs
   */
  refs?(payload: z.input<Envelope> & FieldsOf<NoInfer<Own>>, name: string): readonly unknown[];
}

/** The built-in schemas, with the user's added. */
export type WithOwn<Listed extends EventSchemas, Own extends EventSchemas> = Omit<Listed, keyof Own> & {
  [Name in keyof Own]: Name extends keyof Listed
    ? z.ZodType<unknown, z.input<Own[Name]> & z.input<Listed[Name]>>
    : Own[Name];
};

const FUNCTIONS = ['refs', 'typeOf', 'dedupeKey'];
const functionRule = syncFunction('must be a function of the payload').optional();

/**
 * `known` are the source's options apart from `secretEnv`, `quietMs`, `events` and `refs`, which every source has.
 * An unknown option is often the signing key, so the error also names `keyVariable`.
 */
export function checkSourceOptions(
  owner: string,
  keyVariable: string,
  options: object,
  known: readonly string[],
): void {
  refuseUnknownOptions(
    owner,
    options,
    ['secretEnv', 'quietMs', 'events', 'refs', ...known],
    ` The key goes in ${keyVariable}.`,
  );
  for (const [name, value] of Object.entries(options)) {
    const mistake = FUNCTIONS.includes(name) && functionRule.safeParse(value).error?.issues[0];
    if (mistake) throw new UserError(`The option ${name} of ${owner} ${mistake.message}.`);
  }
}

/** A schema under a misspelt name would check nothing. Other unlisted names are allowed, because senders add events. */
function checkEvents(own: EventSchemas, listed: string[]): void {
  if (typeof own !== 'object' || own === null || isSchema(own))
    throw new UserError(`events must have a schema for each event name, as in { '${listed[0] ?? 'paid'}': schema }.`);
  for (const [name, schema] of Object.entries(own)) {
    if (!isSchema(schema)) throw new UserError(`events['${name}'] must be a zod 4 schema, such as z.object({ … }).`);
    const hint = !listed.includes(name) && suggestType(name.replace(/^[\w-]+:/, ''), listed);
    if (!hint) continue;
    throw new UserError(
      `events has "${name}", which is not a listed event name.${hint}\n` +
        `If the sender does use that name, export { ...source, events: { ...source.events, '${name}': schema } }.`,
    );
  }
}

/**
 * Each schema checks the payload as it was sent. A pipe would give the second schema the first one's output, and an
 * intersection fails when the two outputs differ.
 */
function allOf(...schemas: z.ZodType[]): z.ZodType {
  const checks = schemas.map(checkFor);
  return z.unknown().check(({ value, issues }) => {
    const found = checks.flatMap((check) => check(value) ?? []);
    const distinct = new Map(found.map((issue) => [`${issue.path} ${issue.message}`, issue]));
    for (const { path, message } of distinct.values())
      issues.push({ code: 'custom', input: value, path: [path], message });
  });
}

export function withOwnFields<Envelope extends z.ZodType, Listed extends EventSchemas, Own extends EventSchemas>(
  source: Source<Envelope, Listed>,
  { events = {} as Own, refs }: OwnFieldOptions<Envelope, Own>,
): Source<Envelope, WithOwn<Listed, Own>> {
  checkEvents(events, Object.keys(source.events));
  const added = Object.entries(events).map(([name, own]) => [
    name,
    Object.hasOwn(source.events, name) ? allOf(source.events[name] as z.ZodType, own) : own,
  ]);
  const bothRefs: typeof source.refs = (payload, name) =>
    joinRefs(
      readRefs(() => source.refs?.(payload, name)),
      readRefs(() => refs?.(payload as never, name)),
    );
  return { ...source, events: { ...source.events, ...Object.fromEntries(added) }, refs: refs ? bothRefs : source.refs };
}
