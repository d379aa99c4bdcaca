import { flawOf, tidy } from '../runtime/pasted-text.js';
import { suggest } from '../runtime/user-error.js';
import type { Source } from './define.js';
import { decodeKey, keyFormatOf } from './key-formats.js';
import type { SourceRegistry } from './registry.js';
import { IN_URL, isUrlToken, type TokenRules, tokenRulesOf } from './signature.js';

/** Signing keys or URL tokens by the name of their source. The current key comes first. */
export type Keys = ReadonlyMap<string, readonly string[]>;

export interface GivenKey {
  source: string;
  /** The environment variable or option that gave the key. */
  variable: string;
  key: string;
  /** Whether the key is a URL token, from the source's `urlTokenEnv`. */
  isToken?: boolean;
}

const MIN_TOKEN_LENGTH = 32;
const MAKE_A_TOKEN = 'Make one with: openssl rand -hex 24';

/** A new key that the source can both sign and verify with. */
export const makeKey = (source: Source): string => keyFormatOf(source.signature.key).make();

function flawInToken(token: string, { characters, passwordOf }: TokenRules): string | undefined {
  if ((passwordOf?.(token) ?? token).length < MIN_TOKEN_LENGTH)
    return `must have ${passwordOf ? 'a password of ' : ''}at least ${MIN_TOKEN_LENGTH} characters. ${MAKE_A_TOKEN}`;
  return characters.pattern.test(token) ? undefined : `${characters.rule}. ${MAKE_A_TOKEN}`;
}

function flawIn(source: Source, { key, isToken }: GivenKey): string | undefined {
  const help = source.keyHelp ? ` ${source.keyHelp}` : '';
  const flaw = flawOf(key);
  if (flaw) return `${flaw}.${isToken ? '' : help}`;
  const rules = isToken ? IN_URL : tokenRulesOf(source.signature);
  if (rules) return flawInToken(key, rules);
  const format = source.signature.key;
  return decodeKey(format, key) ? undefined : `must be ${keyFormatOf(format).form}.${help}`;
}

/** Every reason why these keys cannot work. No reason quotes a key. */
export function keyProblems(
  registry: SourceRegistry,
  given: GivenKey[],
  hasPublicUrl: boolean,
  urlSetting: string,
): string[] {
  const problems = new Set<string>();
  for (const entry of given) {
    const source = registry.get(entry.source);
    if (!source) continue;
    const flaw = flawIn(source, entry);
    if (flaw) problems.add(`${entry.variable} ${flaw}`);
    if (entry.isToken && given.some(({ key, isToken }) => !isToken && key === entry.key))
      problems.add(`${entry.variable} is also a signing key, which must not be put in a URL. ${MAKE_A_TOKEN}`);
    if (source.signature.signsUrl && !entry.isToken && !hasPublicUrl) {
      problems.add(
        `The sender of "${entry.source}" signs the URL that it posts to, but ${urlSetting} is not set. ` +
          'Set it to the address that you gave the sender, up to /webhooks, such as https://hooks.example.com.',
      );
    }
  }
  return [...problems];
}

export function bySource(given: GivenKey[]): Map<string, string[]> {
  const keys = new Map<string, string[]>();
  for (const { source, key } of given) keys.set(source, [...(keys.get(source) ?? []), key]);
  return keys;
}

/** Keys by the name of their source. While you rotate a key, give a list with the new key first. */
export type KeysOption = Record<string, string | undefined | readonly (string | undefined)[]>;

/** Reads the `keys` and `urlTokens` of `createInbox`. */
export function keysFromOptions(
  registry: SourceRegistry,
  options: { keys?: KeysOption | undefined; urlTokens?: KeysOption | undefined; publicUrl?: string | undefined },
): { keys: Keys; urlTokens: Keys; problems: string[] } {
  const problems: string[] = [];
  const read = (option: 'keys' | 'urlTokens') =>
    Object.entries(options[option] ?? {}).flatMap(([source, value]): GivenKey[] => {
      const variable = `${option}.${source}`;
      const isToken = option === 'urlTokens';
      if (!registry.has(source)) problems.push(`${variable} names no source.${suggest(source, [...registry.keys()])}`);
      else if (isToken && isUrlToken((registry.get(source) as Source).signature))
        problems.push(`${variable} is that source's only key, so give it as keys.${source}.`);
      const texts = [value].flat().flatMap((key) => tidy(key) ?? []);
      return texts.map((key) => ({ source, variable, key, isToken }));
    });
  const [keys, urlTokens] = [read('keys'), read('urlTokens')];
  problems.push(...keyProblems(registry, [...keys, ...urlTokens], Boolean(tidy(options.publicUrl)), 'publicUrl'));
  return { keys: bySource(keys), urlTokens: bySource(urlTokens), problems };
}
