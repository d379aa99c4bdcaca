import * as z from 'zod';
import { type Read, recordReads } from '../store/reports/reads.js';
import { type Actor, may, requireAccess } from './access.js';
import { markOf } from './marks.js';
import type { Admin } from './operations/context.js';
import { watched } from './operations/outage.js';
import { parseInput } from './problem.js';

/** The fields by which a part of an answer names the event or held delivery that it is about. */
interface About {
  id?: string;
  eventId?: string;
  latestEventId?: string;
  event?: { id: string };
}

const subjectOf = ({ id, eventId, latestEventId, event }: About) => id ?? eventId ?? latestEventId ?? event?.id;

const isEmpty = (value: unknown) =>
  !value || (typeof value === 'object' && !Buffer.isBuffer(value) && Object.keys(value).length === 0);

const PLAIN_VALUES = new Set(['string', 'number', 'boolean', 'date', 'enum', 'literal']);

function optionFor(union: z.ZodUnion, value: unknown): z.ZodType | undefined {
  const options = union.options as z.ZodType[];
  if (!(union instanceof z.ZodDiscriminatedUnion)) return options.find((option) => option.safeParse(value).success);
  const key = union.def.discriminator;
  const tag = (value as Record<string, unknown>)[key];
  return options.find((option) => (option as z.ZodObject).shape[key].safeParse(tag).success);
}

/**
 * What one request gives out. The API and the dashboard pass every filter and every answer through it. So it is the one
 * place that keeps payloads from viewers, and that puts what the other levels read on record.
 */
export class Disclosure {
  readonly #admin: Admin;
  readonly actor: Actor;
  /** What was shown of each event or held delivery, and is not yet on record. The key '' is for no delivery in particular. */
  readonly #shown = new Map<string, Set<string>>();
  #searches = false;

  constructor(admin: Admin, actor: Actor) {
    this.#admin = admin;
    this.actor = actor;
  }

  get mayRead(): boolean {
    return may(this.actor, 'reader');
  }

  /** Checks a request's fields. It refuses a viewer's search before the search runs. */
  admit<Rule extends z.ZodObject>(rule: Rule, fields: unknown): z.output<Rule> {
    const input = parseInput(rule, fields);
    for (const [name, field] of Object.entries(rule.shape)) {
      if (input[name] === undefined || !markOf(field)) continue;
      requireAccess(this.actor, 'reader', `use the filter "${name}"`, name);
      this.#searches = true;
    }
    return input;
  }

  /** A copy of `answer` with only the fields that `schema` names. For a viewer, the marked fields are null. */
  screen<Schema extends z.ZodType>(schema: Schema, answer: NoInfer<z.output<Schema>>): z.output<Schema> {
    return this.#copy(schema, answer, '', '') as z.output<Schema>;
  }

  #copy(schema: z.ZodType | undefined, value: unknown, name: string, subjectId: string): unknown {
    if (!schema) throw new Error(`The field "${name}" does not fit its schema.`);
    const mark = markOf(schema);
    if (mark && !this.mayRead) return null;
    if (mark?.isRead && !isEmpty(value)) this.#note(name, subjectId);
    if (mark || value === null || value === undefined || PLAIN_VALUES.has(schema.def.type)) return value;

    const copy = (inner: unknown, part: unknown) => this.#copy(inner as z.ZodType, part, name, subjectId);
    if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable) return copy(schema.unwrap(), value);
    if (schema instanceof z.ZodUnion) return copy(optionFor(schema, value), value);
    if (schema instanceof z.ZodArray) return (value as unknown[]).map((item) => copy(schema.element, item));
    if (schema instanceof z.ZodRecord)
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(schema.valueType, item)]));
    if (schema instanceof z.ZodObject) return this.#copyFields(schema, value as Record<string, unknown>, subjectId);
    throw new Error(`The field "${name}" has a schema of the type ${schema.def.type}, which could hide a payload.`);
  }

  #copyFields({ shape }: z.ZodObject, value: Record<string, unknown>, outerId: string): object {
    const ownId = subjectOf(value);
    if (ownId && this.#searches) this.#note('search', ownId);
    return Object.fromEntries(
      Object.entries(shape)
        .filter(([name]) => name in value)
        .map(([name, field]) => [name, this.#copy(field, value[name], name, ownId ?? outerId)]),
    );
  }

  #note(what: string, subjectId: string): void {
    this.#shown.set(subjectId, (this.#shown.get(subjectId) ?? new Set<string>()).add(what));
  }

  /** For a change, which has a record of its own. Its filters are in that record, so they are not a search too. */
  dropSearch(): void {
    this.#searches = false;
  }

  /** For bodies that go out as bytes, and not in an answer with a schema. Await it before the first byte. */
  async recordBodies(ids: string[]): Promise<void> {
    requireAccess(this.actor, 'reader', 'read a body');
    for (const id of ids) this.#note('body', id);
    await this.record();
  }

  /** Await it before the answer is sent. If it fails, the answer must not be sent. */
  async record(): Promise<void> {
    // A search without matches tells something too.
    if (this.#searches && ![...this.#shown.values()].some((names) => names.has('search'))) this.#note('search', '');
    this.#searches = false;
    // Deliveries share a record only if the same things were shown of each.
    const reads = new Map<string, Read>();
    for (const [subjectId, names] of this.#shown) {
      const shown = [...names].sort();
      const read = reads.get(String(shown)) ?? { shown, subjectIds: [] };
      if (subjectId) read.subjectIds.push(subjectId);
      reads.set(String(shown), read);
    }
    this.#shown.clear();
    const admin = this.#admin;
    if (reads.size > 0)
      await watched(admin, () => recordReads(admin.database.admin, this.actor.name, [...reads.values()]));
  }
}
