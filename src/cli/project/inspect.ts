import { UserError } from '../../runtime/user-error.js';
import { registryWith, type SourceRegistry } from '../../sources/registry.js';
import { loadRegistry } from './modules.js';
import { findKeys, variablesOf } from './secrets.js';
import { type Environment, inspectDatabaseEnvironment } from './settings.js';
import { misspeltVariables, readSecret } from './variables.js';

/** The settings, sources and keys of the working directory, with every mistake that would stop `serve`. */
export async function inspectProject(): Promise<Environment & { registry: SourceRegistry }> {
  const environment = inspectDatabaseEnvironment();
  const { settings, problems, embedded } = environment;
  // `catch-up` and the user's own handlers take this one from the environment.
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
  return { ...environment, registry };
}
