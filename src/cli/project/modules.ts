import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, parse, resolve } from 'node:path';
import type { Settings } from '../../config.js';
import { type Candidate, type CheckedHandler, checkHandlers } from '../../handlers/check.js';
import { UserError } from '../../runtime/user-error.js';
import { registryWith, type SourceRegistry } from '../../sources/registry.js';
import { loadModule, wasLoaded } from './loader.js';

const LOADED = /\.m?[jt]s$/;
const CODE = /\.[cm]?[jt]sx?$/;
// Dot files are what editors and macOS leave beside the real ones.
const SET_ASIDE = /^[_.]|^node_modules$|\.(test|spec|e2e-spec|test-d)\.|\.d\.[cm]?ts$/;
const EXPORTS_DEFAULT = /\bexport\s+default\b|\bexport\s*\{[^}]*\bdefault\b|\bmodule\.exports\s*=/;

const namesIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => !SET_ASIDE.test(name))
    .sort();
const isFolder = (path: string) => Boolean(statSync(path, { throwIfNoEntry: false })?.isDirectory());

async function loadFolder(folder: string, setting: string, mayBeMissing: boolean): Promise<Required<Candidate>[]> {
  if (!existsSync(folder) && mayBeMissing) return [];
  if (!isFolder(folder)) {
    throw new UserError(`${setting} is ${resolve(folder)}, which is not a folder. Create it, or correct ${setting}.`);
  }
  const modules = [];
  for (const name of namesIn(folder)) {
    const origin = join(folder, name);
    if (LOADED.test(name) && !isFolder(origin))
      modules.push({ origin, defaultName: parse(name).name, value: await loadModule(origin) });
  }
  return modules;
}

function skippedIn(folder: string, isTop: boolean): string[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (SET_ASIDE.test(entry.name)) return [];
    // Symbolic links are followed only in the top folder, so a circle of links cannot loop for ever.
    if (isTop ? isFolder(path) : entry.isDirectory()) return skippedIn(path, false);
    if (!CODE.test(entry.name) || (isTop && LOADED.test(entry.name)) || wasLoaded(path)) return [];
    return existsSync(path) && !isFolder(path) && EXPORTS_DEFAULT.test(readFileSync(path, 'utf8')) ? path : [];
  });
}

/** Warns of files that look like a handler or a source, but were never imported. Call it after both are loaded. */
export function skippedFileWarnings({ handlersDir, sourcesDir }: Settings): string[] {
  return [handlersDir, sourcesDir]
    .filter(isFolder)
    .flatMap((folder) =>
      skippedIn(folder, true).map(
        (path) =>
          `${path} is not loaded: only .ts, .mts, .js and .mjs files directly in ${folder} are. ` +
          'Move the file there. If it is a helper, start its name or the name of its folder with _.',
      ),
    );
}

export async function loadHandlers({ handlersDir, role }: Settings): Promise<CheckedHandler[]> {
  return checkHandlers(
    await loadFolder(handlersDir, 'HANDLERS_DIR', handlersDir === 'handlers' || role === 'receiver'),
  );
}

export async function loadRegistry({ sourcesDir }: Settings): Promise<SourceRegistry> {
  const modules = await loadFolder(sourcesDir, 'SOURCES_DIR', sourcesDir === 'sources');
  const repeated = modules.find(
    (module, index) => modules.findIndex((other) => other.defaultName === module.defaultName) < index,
  );
  if (repeated)
    throw new UserError(
      `Two files in ${sourcesDir} are the source "${repeated.defaultName}". Remove or rename ${repeated.origin}.`,
    );
  return registryWith(Object.fromEntries(modules.map(({ defaultName, value }) => [defaultName, value])));
}
