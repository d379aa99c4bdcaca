import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Settings } from '../../config.js';
import { flawOf, tidy } from '../../runtime/pasted-text.js';
import { messageOf, UserError } from '../../runtime/user-error.js';
import type { SourceRegistry } from '../../sources/registry.js';

export const madeSecretsFile = ({ dataDir }: Settings) => join(dataDir, 'keys.json');

/** The secrets that embedded mode made up, by variable. On Postgres there are none. */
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
  for (const variable of ['ADMIN_TOKEN', ...[...registry.values()].map((source) => source.secretEnv)]) {
    if (!tidy(process.env[variable])) secrets[variable] ??= randomBytes(24).toString('hex');
  }
  const file = madeSecretsFile(settings);
  mkdirSync(settings.dataDir, { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.new`, `${JSON.stringify(secrets, null, 2)}\n`, { mode: 0o600 });
  renameSync(`${file}.new`, file);
}

export function adminTokenOf(settings: Settings): string | undefined {
  return settings.adminToken ?? madeSecrets(settings).ADMIN_TOKEN;
}

export interface SigningKey {
  source: string;
  variable: string;
  key: string;
}

/** Each source's current key comes before its previous one. */
export function findKeys(settings: Settings, registry: SourceRegistry): { keys: SigningKey[]; problems: string[] } {
  const made = madeSecrets(settings);
  const keys: SigningKey[] = [];
  const problems = new Set<string>();
  for (const [source, { secretEnv }] of registry) {
    const previous = `${secretEnv}_PREVIOUS`;
    for (const variable of [secretEnv, previous]) {
      const key = tidy(process.env[variable]) ?? made[variable];
      const flaw = key && flawOf(key);
      if (flaw) problems.add(`${variable} ${flaw}.`);
      if (key) keys.push({ source, variable, key });
    }
    if (tidy(process.env[previous]) && !tidy(process.env[secretEnv])) {
      problems.add(`${previous} is set, but ${secretEnv} is not. Put the current key in ${secretEnv}.`);
    }
  }
  return { keys, problems: [...problems] };
}

export function bySource(keys: SigningKey[]): Map<string, string[]> {
  return new Map(
    keys.map(({ source }) => [source, keys.filter((other) => other.source === source).map(({ key }) => key)]),
  );
}
