import { hash } from 'node:crypto';
import type * as z from 'zod';
import { suggest, UserError } from '../../runtime/user-error.js';
import type { DeliveryDetails, EventSchemas, Source } from '../define.js';
import { KEY_FORMATS, type KeyFormat } from '../key-formats.js';

export interface PresetOptions<Envelope extends z.ZodType = z.ZodType, Own extends EventSchemas = EventSchemas> {
  secretEnv?: string;
  /** Your own schemas by event name, added to the preset's or in their place. */
  events?: Own;
  /** The longest that it may go without a delivery before an alert fires. */
  quietMs?: number;
  /** Your own rule for the event's name. Return nothing to leave it to the preset. */
  typeOf?(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  /** Your own rule for the dedupe key. Return nothing to leave it to the preset. */
  dedupeKey?(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
}

export type NoEvents = Record<never, z.ZodType>;

const OPTIONS = ['secretEnv', 'events', 'quietMs', 'typeOf', 'dedupeKey'];

export function withOptions<Envelope extends z.ZodType, Listed extends EventSchemas, Own extends EventSchemas>(
  preset: Source<Envelope, Listed>,
  options: PresetOptions<Envelope, Own>,
  extraOptions: string[] = [],
): Source<Envelope, Omit<Listed, keyof Own> & Own> {
  // It may be the key itself, so it is not quoted.
  if (typeof options !== 'object') throw new UserError('A preset takes options, such as { secretEnv: "MY_KEY" }.');
  const known = [...OPTIONS, ...extraOptions];
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) {
    throw new UserError(
      `"${unknown}" is not an option of this preset.${suggest(unknown, known)} The key goes in ${preset.secretEnv}.`,
    );
  }
  const { secretEnv = preset.secretEnv, quietMs, events, typeOf, dedupeKey } = options;
  return {
    ...preset,
    secretEnv,
    quietMs,
    events: { ...preset.events, ...events } as object as Omit<Listed, keyof Own> & Own,
    typeOf: (payload, delivery) => typeOf?.(payload, delivery) ?? preset.typeOf(payload, delivery),
    dedupeKey: (payload, delivery) => dedupeKey?.(payload, delivery) ?? preset.dedupeKey(payload, delivery),
    // A user's dedupe key says which deliveries are one event, so other content under that key is a conflict.
    dedupeBy: (payload, delivery) =>
      (dedupeKey?.(payload, delivery) == null && preset.dedupeBy?.(payload, delivery)) || 'key',
  };
}

export function definePreset<Envelope extends z.ZodType, Listed extends EventSchemas>(
  preset: Source<Envelope, Listed>,
) {
  return <Own extends EventSchemas = NoEvents>(options: PresetOptions<Envelope, Own> = {}) =>
    withOptions(preset, options);
}

export interface BodyKeyedOptions<Envelope extends z.ZodType = z.ZodType, Own extends EventSchemas = EventSchemas>
  extends PresetOptions<Envelope, Own> {
  /**
   * What to do when a known body comes under a new delivery id. The sender signs only the body, so that is either a
   * separate event or a captured request that someone sent again. With `true`, the delivery is held as a conflict.
   * @default false: the delivery is a separate event
   */
  holdRepeatedBodies?: boolean;
}

/** For a sender that signs neither its delivery id nor its event name. The preset's dedupe key must be made from the body. */
export function defineBodyKeyedPreset<Envelope extends z.ZodType, Listed extends EventSchemas>(
  preset: Source<Envelope, Listed>,
) {
  return <Own extends EventSchemas = NoEvents>(options: BodyKeyedOptions<Envelope, Own> = {}) => {
    const source = withOptions({ ...preset, dedupeBy: () => 'key-and-content' }, options, ['holdRepeatedBodies']);
    const { holdRepeatedBodies = false } = options;
    if (typeof holdRepeatedBodies !== 'boolean') throw new UserError('holdRepeatedBodies must be true or false.');
    return holdRepeatedBodies ? { ...source, dedupeBy: undefined } : source;
  };
}

type Split<Text, Gap extends string, Found = never> = Text extends `${infer First}${Gap}${infer Rest}`
  ? Split<Rest, Gap, Found | First>
  : Found | Text;

export type Named<Names extends string, Schema> = Record<Exclude<Split<Split<Names, '\n'>, ' '>, ''> & string, Schema>;

/** One schema under each of these names, which are split by white space. */
export function named<Names extends string, Schema extends z.ZodType>(
  names: Names,
  schema: Schema,
): Named<Names, Schema> {
  return Object.fromEntries(
    names
      .trim()
      .split(/\s+/)
      .map((name) => [name, schema]),
  ) as Named<Names, Schema>;
}

/** A secret that is used as text, and that must match `pattern`. */
export function textKey(form: string, pattern: RegExp, prefix = ''): KeyFormat {
  const { decode, make } = KEY_FORMATS.text;
  return { form, decode: (text) => (pattern.test(text) ? decode(text) : undefined), make: () => prefix + make() };
}

export const sha256 = (bytes: Buffer | string): string => hash('sha256', bytes);

/** For a sample's id header. The same body gets the same id, so that sending it twice shows a duplicate. */
export const sampleId = (name: string, body: Buffer): string => `synthetic-${sha256(name + sha256(body)).slice(0, 24)}`;
