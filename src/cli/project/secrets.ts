import { randomBytes } from 'node:crypto';
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../../config.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import { decodeKey } from '../../sources/key-formats.js';
import { bySource, type GivenKey, keyProblems, makeKey } from '../../sources/keys.js';
import type { SourceRegistry } from '../../sources/registry.js';
import { makeDataFolder } from '../../store/db/embedded.js';
import { isGiven, readSecret } from './variables.js';

export const madeSecretsFile = ({ dataDir }: Settings) => join(dataDir, 'keys.json');

/** The secrets that embedded mode made up, by variable. With a Postgres server, there are none. */
export function madeSecrets(settings: Settings): Record<string, string> {
  const file = madeSecretsFile(settings);
  if (settings.databaseUrl || !existsSync(file)) return {};
  try {
    return JSON.parse(readFileSync(file, 'utf8'));
  } catch (error) {
    const cause = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error);
    throw new UserError(`Cannot read ${file}: ${cause}. Delete it, and the next start makes new keys.`);
  }
}

export function makeMissingSecrets(settings: Settings, registry: SourceRegistry): void {
  const secrets = madeSecrets(settings);
  if (!isGiven('ADMIN_TOKEN')) secrets.ADMIN_TOKEN ??= randomBytes(24).toString('hex');
  for (const source of registry.values()) {
    // If the source's signature scheme has changed, the key that was made earlier may have the wrong format.
    const made = secrets[source.secretEnv];
    const fits = made !== undefined && decodeKey(source.signature.key, made);
    if (!fits && !isGiven(source.secretEnv)) secrets[source.secretEnv] = makeKey(source);
  }
  const file = madeSecretsFile(settings);
  makeDataFolder(settings.dataDir);
  writeFileSync(`${file}.new`, `${JSON.stringify(secrets, null, 2)}\n`, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

export function adminTokenOf(settings: Settings): string | undefined {
  return settings.adminToken ?? madeSecrets(settings).ADMIN_TOKEN;
}

const withPrevious = (variable: string) => [variable, `${variable}_PREVIOUS`] as const;

/** The name of every variable that these sources read. */
export function variablesOf(registry: SourceRegistry): string[] {
  return [...registry.values()]
    .flatMap(({ secretEnv, urlTokenEnv }) => (urlTokenEnv ? [secretEnv, urlTokenEnv] : [secretEnv]))
    .flatMap(withPrevious);
}

/** Each source's current key comes before its previous one. */
export function findKeys(
  settings: Settings,
  registry: SourceRegistry,
): { keys: GivenKey[]; urlTokens: Map<string, string[]>; problems: string[] } {
  const made = madeSecrets(settings);
  const problems: string[] = [];
  function read(source: string, current: string, isToken: boolean): GivenKey[] {
    const [, previous] = withPrevious(current);
    if (isGiven(previous) && !isGiven(current))
      problems.push(`${previous} is set, but ${current} is not. Put the current key in ${current}.`);
    return [current, previous].flatMap((variable) => {
      const key = isGiven(variable) ? readSecret(variable, problems) : made[variable];
      return key ? { source, variable, key, isToken } : [];
    });
  }
  const keys = [...registry].flatMap(([name, { secretEnv }]) => read(name, secretEnv, false));
  const tokens = [...registry].flatMap(([name, { urlTokenEnv }]) => (urlTokenEnv ? read(name, urlTokenEnv, true) : []));
  problems.push(...keyProblems(registry, [...keys, ...tokens], Boolean(settings.publicUrl), 'PUBLIC_URL'));
  return { keys, urlTokens: bySource(tokens), problems: [...new Set(problems)] };
}
