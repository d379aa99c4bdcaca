import { UserError } from '../../runtime/user-error.js';
import { registryWith, type SourceRegistry } from '../../sources/registry.js';
import { publicTokenProblems, readAdminTokens } from './admin-tokens.js';
import { loadRegistry } from './modules.js';
import { findKeys, variablesOf } from './secrets.js';
import { type Environment, inspectDatabaseEnvironment } from './settings.js';
import { misspeltVariables, readSecret } from './variables.js';

export interface Project extends Environment {
  registry: SourceRegistry;
  adminTokens: Record<string, string>;
}

/** The settings, sources and tokens of the working directory, with their mistakes. */
export async function inspectProject(): Promise<Project> {
  const environment = inspectDatabaseEnvironment();
  const { settings, problems, embedded } = environment;
  // `catch-up` and the user's own handlers read TALONIC_API_KEY from the environment, not from its file.
  const apiKey = process.env.TALONIC_API_KEY_FILE && readSecret('TALONIC_API_KEY', problems);
  if (apiKey) process.env.TALONIC_API_KEY = apiKey;
  const registry = await loadRegistry(settings).catch((error) => {
    if (!(error instanceof UserError)) throw error;
    problems.push(error.message);
    return registryWith();
  });
  const found = findKeys(settings, registry);
  problems.push(...found.problems, ...misspeltVariables(variablesOf(registry)));
  if (found.keys.length + found.urlTokens.size === 0 && !embedded && settings.role !== 'worker') {
    const variables = [...registry.values()].map((source) => source.secretEnv);
    problems.push(`No signing key is set, so every delivery would be refused. Set ${variables.join(' or ')}.`);
  }
  const adminTokens = readAdminTokens(problems);
  problems.push(...publicTokenProblems(environment, adminTokens));
  return { ...environment, registry, adminTokens };
}
