import type { BatchHandler, Handler, HandlerOptions } from '../handlers/define.js';
import { CHECK_OPTIONS } from '../handlers/recipe-hooks.js';
import { flawOf, tidy } from '../runtime/pasted-text.js';
import { refuseUnknownOptions } from '../runtime/unknown-options.js';
import { UserError } from '../runtime/user-error.js';

/** A ready-made handler. Its options are checked when an inbox starts, and not when its file is imported. */
export interface Recipe<On extends string, Options> extends Handler<On> {
  /**
   * Returns the same handler with some options changed.
   *
   * @example
   * const handler = fetchResults.with({ apiKey: 'tlnc_test', baseUrl: mock.url });
   */
  with(changes: Partial<Options>): Recipe<On, Options>;
}

/** A {@link Recipe} that gets several events in each call. */
export interface BatchRecipe<Options> extends BatchHandler {
  /** Returns the same handler with some options changed. */
  with(changes: Partial<Options>): BatchRecipe<Options>;
}

/** The fields of a handler that every recipe passes on. The type makes the compiler keep this list whole. */
const HANDLER_OPTIONS = Object.keys({
  name: true,
  formerly: true,
  maxAttempts: true,
  retryDelayMs: true,
  timeoutMs: true,
  concurrency: true,
  rateLimit: true,
  serialKey: true,
  partition: true,
  replayable: true,
  setup: true,
  onError: true,
} satisfies Record<keyof HandlerOptions, true>);

/** A recipe's name, and the options that it takes in addition to a handler's fields. Any other option stops the start. */
export interface RecipeKind<Options> {
  name: string;
  takes: readonly (keyof Options & string)[];
}

/**
 * `check` reads the options that the jobs need, and throws if one is wrong. It first runs when an inbox starts, so that a
 * test can import the handler's file without its environment variables. `build` gets its result through `checked()`.
 */
export function recipe<On extends string, Options, Checked>(
  kind: RecipeKind<NoInfer<Options>>,
  options: Options,
  check: (options: Options) => Checked,
  build: (options: Options, checked: () => Checked) => Handler<On>,
): Recipe<On, Options>;
export function recipe<Options, Checked>(
  kind: RecipeKind<NoInfer<Options>>,
  options: Options,
  check: (options: Options) => Checked,
  build: (options: Options, checked: () => Checked) => BatchHandler,
): BatchRecipe<Options>;
export function recipe<Options, Checked>(
  kind: RecipeKind<Options>,
  options: Options,
  check: (options: Options) => Checked,
  build: (options: Options, checked: () => Checked) => object,
): object {
  let result: Checked | undefined;
  const checked = () => (result ??= check(options));
  return Object.assign(build(options, checked), {
    [CHECK_OPTIONS]() {
      refuseUnknownOptions(kind.name, options, [...kind.takes, ...HANDLER_OPTIONS]);
      checked();
    },
    with: (changes: Partial<Options>) => recipe(kind, { ...options, ...changes }, check, build as never),
  });
}

/** For an option that usually comes from `process.env`. */
export function required(recipeName: string, option: string, value: string | undefined): string {
  const given = tidy(value);
  if (!given) {
    throw new UserError(`${recipeName} needs "${option}". If it comes from an environment variable, set that.`);
  }
  const flaw = flawOf(given);
  if (flaw) throw new UserError(`The ${option} of ${recipeName} ${flaw}.`);
  return given;
}

/** The message does not quote the URL, which may be a secret. `fetch` refuses a URL with a user name. */
export function httpUrlOf(recipeName: string, option: string, value: string | undefined): URL {
  const url = URL.parse(required(recipeName, option, value));
  if (url && /^https?:$/.test(url.protocol) && !url.username && !url.password) return url;
  throw new UserError(`The ${option} of ${recipeName} must start with http:// or https://, and hold no user name.`);
}

/** Gives an error a code. The log shows an error's code but not its message, and dead jobs are grouped by the code. */
export const withCode = <Thrown extends Error>(error: Thrown, code: string | undefined): Thrown =>
  Object.assign(error, { code });

export const withStatus = <Thrown extends Error>(error: Thrown, status: number | undefined): Thrown =>
  withCode(error, `HTTP_${status}`);

/** The wait that a server asked for, or else a minute. It is at least a second, so that a "0" causes no busy loop. */
export const politeWaitMs = (askedMs: number | undefined): number => Math.max(askedMs ?? 60_000, 1_000);
