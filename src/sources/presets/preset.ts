import { hash } from 'node:crypto';
import type * as z from 'zod';
import { UserError } from '../../runtime/user-error.js';
import type { DeliveryDetails, EventSchemas, Source } from '../define.js';
import { KEY_FORMATS, type KeyFormat } from '../key-formats.js';
import { checkSourceOptions, type NoEvents, type OwnFieldOptions, type WithOwn, withOwnFields } from '../own-fields.js';

/** The options that every preset takes. */
export interface PresetOptions<Envelope extends z.ZodType = z.ZodType, Own extends EventSchemas = EventSchemas>
  extends OwnFieldOptions<Envelope, Own> {
  /**
   * The name of the environment variable that holds the signing key. Give another name for a second account.
   * @default the preset's own, such as 'STRIPE_WEBHOOK_SECRET'
   */
  secretEnv?: string;
  /**
   * If the source accepts no delivery for this many milliseconds, `inbox:source.silent` fires. At least 1000.
   * @default undefined, so silence fires no alert
   */
  quietMs?: number;
  /**
   * Your own rule for the event's name. Return nothing to use the preset's rule.
   * @default the preset's rule
   */
  typeOf?(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
  /**
   * Your own rule for the dedupe key. Return nothing to use the preset's rule. Stored events keep their old keys, so
   * after a change of rule their retries become new events.
   * @default the preset's rule
   */
  dedupeKey?(payload: z.input<Envelope>, delivery: DeliveryDetails): string | undefined;
}

export function withOptions<Envelope extends z.ZodType, Listed extends EventSchemas, Own extends EventSchemas>(
  preset: Source<Envelope, Listed>,
  options: PresetOptions<Envelope, Own>,
  extraOptions: string[] = [],
): Source<Envelope, WithOwn<Listed, Own>> {
  checkSourceOptions('this preset', preset.secretEnv, options, ['typeOf', 'dedupeKey', ...extraOptions]);
  const { secretEnv = preset.secretEnv, quietMs, typeOf, dedupeKey } = options;
  return {
    ...withOwnFields(preset, options),
    secretEnv,
    quietMs,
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

/** The options of `github` and `shopify`. */
export interface BodyKeyedOptions<Envelope extends z.ZodType = z.ZodType, Own extends EventSchemas = EventSchemas>
  extends PresetOptions<Envelope, Own> {
  /**
   * Whether to hold a known body that comes under a new delivery id. The sender signs only the body, so such a delivery
   * is either a separate event or a captured request that someone sent again. With `true` it is held as a conflict, and
   * with `false` it is a separate event.
   * @default false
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

/** Gives one schema to each of these names. The names are separated by white space. */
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
