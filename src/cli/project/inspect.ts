import { type Catalog, catalogWith } from '../../sources/catalog.js';
import { UserError } from '../../user-error.js';
import { loadCatalog } from './modules.js';
import { findKeys } from './secrets.js';
import { type Environment, inspectDatabaseEnvironment } from './settings.js';

/** The settings, sources and keys of the working directory, with every mistake that would stop `serve`. */
export async function inspectProject(): Promise<Environment & { catalog: Catalog }> {
  const environment = inspectDatabaseEnvironment();
  const { settings, problems, embedded } = environment;
  const catalog = await loadCatalog(settings).catch((error) => {
    if (!(error instanceof UserError)) throw error;
    problems.push(error.message);
    return catalogWith();
  });
  const found = findKeys(settings, catalog);
  problems.push(...found.problems);
  if (found.keys.length === 0 && !embedded && settings.role !== 'worker') {
    const variables = [...catalog.values()].map((source) => source.secretEnv);
    problems.push(`No signing key is set, so every delivery would be refused. Set ${variables.join(' or ')}.`);
  }
  return { ...environment, catalog };
}
