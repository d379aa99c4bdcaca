import { existsSync, readdirSync, statSync } from 'node:fs';
import { join, parse, resolve } from 'node:path';
import { createJiti, type Jiti } from 'jiti';
import type { Settings } from '../../config.js';
import { type Candidate, type CheckedHandler, checkHandlers } from '../../handlers/check.js';
import * as api from '../../index.js';
import * as recipes from '../../recipes/index.js';
import { UserError } from '../../runtime/user-error.js';
import { registryWith, type SourceRegistry } from '../../sources/registry.js';
import { describeError, placeOf } from '../../telemetry/describe-error.js';

let loader: Jiti | undefined;

async function load(file: string): Promise<unknown> {
  // Modules get the running copy of the package, so they need no installed one beside them.
  loader ??= createJiti(import.meta.url, {
    virtualModules: { 'webhook-inbox': api, 'webhook-inbox/recipes': recipes },
  });
  try {
    const module = await loader.import<{ default?: unknown }>(resolve(file));
    return module?.default;
  } catch (error) {
    const report = describeError(error);
    const place = placeOf(report);
    throw new UserError(`Cannot load ${file}: ${report.message.trim()}${place ? `\n  at ${place}` : ''}`);
  }
}

async function loadFolder(folder: string, setting: string, mayBeMissing: boolean): Promise<Required<Candidate>[]> {
  if (!existsSync(folder) && mayBeMissing) return [];
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) {
    throw new UserError(`${setting} is ${resolve(folder)}, which is not a folder. Create it, or correct ${setting}.`);
  }
  const modules = [];
  for (const name of readdirSync(folder).sort()) {
    // Dot files are what editors and macOS leave beside the real ones.
    if (!/\.m?[jt]s$/.test(name) || /^[_.]|\.test\.|\.d\.m?ts$/.test(name)) continue;
    const origin = join(folder, name);
    if (statSync(origin).isFile()) modules.push({ origin, defaultName: parse(name).name, value: await load(origin) });
  }
  return modules;
}

export async function loadHandlers({ handlersDir, role }: Settings): Promise<CheckedHandler[]> {
  return checkHandlers(
    await loadFolder(handlersDir, 'HANDLERS_DIR', handlersDir === 'handlers' || role === 'receiver'),
  );
}

export async function loadRegistry({ sourcesDir }: Settings): Promise<SourceRegistry> {
  const modules = await loadFolder(sourcesDir, 'SOURCES_DIR', sourcesDir === 'sources');
  const twin = modules.find(
    (module, index) => modules.findIndex((other) => other.defaultName === module.defaultName) < index,
  );
  if (twin)
    throw new UserError(
      `Two files in ${sourcesDir} are the source "${twin.defaultName}". Remove or rename ${twin.origin}.`,
    );
  return registryWith(Object.fromEntries(modules.map(({ defaultName, value }) => [defaultName, value])));
}
